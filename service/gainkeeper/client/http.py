"""Requests over httpx, and retries through an outage."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode
from urllib.request import getproxies, proxy_bypass

import httpx
from pydantic import AnyHttpUrl, ValidationError

from gainkeeper.client.errors import GainkeeperError, RefusedError, UnavailableError
from gainkeeper.schemas.findings import Finding, Problem

_JSON = {"Content-Type": "application/json"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_LOOPBACK = re.compile(r"127\.[\d.]+|localhost|::1")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)

# What a proxy says while the service behind it restarts, beside the statuses from 500 on.
_PROXY_OUTAGES = (404, 408, 429)

T = TypeVar("T")
_FormValue = bytes | IO[bytes]

_url = lru_cache(maxsize=256)(httpx.URL)


@lru_cache(maxsize=256)
def run_path(name: str, *rest: str) -> str:
    # Unescaped, a name of dots would be read as a step up the path.
    return "/v1/runs/" + "/".join(quote(s, safe="").replace(".", "%2E") for s in (name, *rest))


class Patience(NamedTuple):
    """Seconds. None leaves the connection's own."""

    timeout: float | None = None
    retry_for: float | None = None


class _OutageError(Exception):
    def __init__(self, reason: object, *, sent: bool = True, wait: float = 0) -> None:
        super().__init__(reason)
        self.sent, self.wait = sent, wait


class Connection:
    """It calls httpx's transport directly: the service sets no cookie and sends no redirect."""

    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float) -> None:
        self._url = _checked_url(url)
        self._headers = {"Authorization": f"Bearer {_checked_token(token)}"} if token else {}
        self._timeout, self._retry_for = timeout, retry_for
        # Read now, because on macOS asking for the proxies can crash a forked child.
        self._proxy = _proxy_for(_url(self._url))
        self._reached_service = False
        # By process: a forked child that shared a socket would read its siblings' responses.
        self._transports: dict[int, httpx.HTTPTransport] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_transports": {}}

    def close(self) -> None:
        if transport := self._transports.pop(os.getpid(), None):
            transport.close()

    def call(
        self,
        read: Callable[[bytes], T],
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        form: Mapping[str, _FormValue] | Sequence[tuple[str, _FormValue]] | None = None,
        repeatable: bool = True,
        patience: Patience | None = None,
    ) -> T:
        """A request that is not `repeatable` is sent again only if it never left this machine.

        `read` raises ValueError for a response that cannot be the service's.
        """
        if query:
            path += "?" + urlencode({k: v for k, v in query.items() if v is not None})
        timeout, retry_for = patience or (None, None)
        request = httpx.Request(
            method,
            _url(self._url + path),
            headers=self._headers if body is None else self._headers | _JSON,
            content=body,
            files=form,
            extensions=_extensions(min(timeout or self._timeout, self._timeout)),
        )
        deadline = time.monotonic() + (self._retry_for if retry_for is None else retry_for)
        pause = _FIRST_PAUSE
        while True:
            try:
                return self._interpret(self._exchange(request), read)
            except _OutageError as outage:
                wait = max(pause, outage.wait)
                if (outage.sent and not repeatable) or time.monotonic() + wait > deadline:
                    message = f"The service at {self._url} is unavailable. {outage}"
                    raise UnavailableError(message) from None
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _exchange(self, request: httpx.Request) -> httpx.Response:
        try:
            response = self._transport().handle_request(request)
            response.read()
        except (httpx.TransportError, httpx.DecodingError) as failure:
            if "CERTIFICATE_VERIFY_FAILED" in str(failure):  # Waiting would not help.
                remedy = "For a private certificate, set SSL_CERT_FILE to its authority's file."
                raise GainkeeperError(f"{failure}. {remedy}") from failure
            raise _OutageError(failure, sent=not isinstance(failure, _NEVER_SENT)) from None
        except BaseException:
            # An interrupt can leave the pool locked, or a connection in it half used.
            self._transports.pop(os.getpid(), None)
            raise
        return response

    def _interpret(self, response: httpx.Response, read: Callable[[bytes], T]) -> T:
        status, refusal = response.status_code, None
        with suppress(ValueError):
            if not response.is_success:
                refusal = RefusedError(
                    status, Problem.model_validate_json(response.content).findings
                )
            elif not _is_web_page(response):
                result = read(response.content)
                self._reached_service = True
                return result
        if refusal is not None:
            is_final = status < 500 and status not in (408, 429)
        else:
            # Once the address has proved right, a stranger's response is a passing trouble.
            refusal = _foreign_response(response)
            is_final = status == 413 or not (
                self._reached_service or status >= 500 or status in _PROXY_OUTAGES
            )
        if is_final:
            raise refusal
        after = response.headers.get("Retry-After", "")
        raise _OutageError(refusal, wait=float(after) if after.isdecimal() else 0)

    def _transport(self) -> httpx.HTTPTransport:
        process = os.getpid()
        if transport := self._transports.get(process):
            return transport
        # Plain HTTP has no certificate, and is spared loading the authorities.
        transport = httpx.HTTPTransport(verify=self._url.startswith("https:"), proxy=self._proxy)
        return self._transports.setdefault(process, transport)


@lru_cache(maxsize=16)
def _extensions(timeout: float) -> dict[str, Any]:
    return {"timeout": httpx.Timeout(timeout).as_dict()}


def _proxy_for(url: httpx.URL) -> str | None:
    """A cluster's proxy cannot reach loopback, whatever the environment says."""
    if _LOOPBACK.fullmatch(url.host):
        return None
    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _checked_url(text: str) -> str:
    """Without a user and password, which nothing reads and no message may show."""
    try:
        url = AnyHttpUrl(text)
    except ValidationError:
        message = "The service's address is not a URL. Give one such as http://127.0.0.1:8000."
        raise GainkeeperError(message) from None
    return f"{url.scheme}://{url.host}:{url.port}{url.path or ''}".rstrip("/")


def _checked_token(token: str) -> str:
    if not re.fullmatch(r"\s*[!-~]*\s*", token):
        raise GainkeeperError("A token is one word of ASCII text. Copy it again.")
    return token.strip()


def _is_web_page(response: httpx.Response) -> bool:
    """Such as a gateway's sign-in page, which comes with a 200."""
    return "text/html" in response.headers.get("Content-Type", "")


def _foreign_response(response: httpx.Response) -> RefusedError:
    message = f"HTTP {response.status_code} from something other than Gainkeeper."
    if location := response.headers.get("Location"):
        # A sign-in page's query can hold secrets.
        message += f" It redirects to {location.partition('?')[0][:200]!r}."
    message += " Check the URL."
    finding = Finding(severity="error", code="foreign_answer", path="", message=message)
    return RefusedError(response.status_code, [finding])
