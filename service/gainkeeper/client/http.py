"""Requests over httpx, and retries through an outage."""

import os
import re
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import IO, Any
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

_url = lru_cache(maxsize=256)(httpx.URL)


@lru_cache(maxsize=256)
def run_path(name: str, *rest: str) -> str:
    # Unescaped, a name of dots would be read as a step up the path.
    return "/v1/runs/" + "/".join(quote(s, safe="").replace(".", "%2E") for s in (name, *rest))


class Connection:
    """It calls httpx's transport directly: the service sets no cookie and sends no redirect."""

    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float) -> None:
        self._url = _checked_url(url)
        self._headers = {"Authorization": f"Bearer {_checked_token(token)}"} if token else {}
        self._retry_for = retry_for
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict()}
        # By process: a forked child that shared a socket would read its siblings' responses.
        self._transports: dict[int, httpx.HTTPTransport] = {}

    def close(self) -> None:
        if transport := self._transports.pop(os.getpid(), None):
            transport.close()

    def call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        form: Mapping[str, bytes | IO[bytes]] | None = None,
        repeatable: bool = True,
        retry_for: float | None = None,
    ) -> bytes:
        """A request that is not `repeatable` is sent again only if it never left this machine."""
        if query:
            path += "?" + urlencode({k: v for k, v in query.items() if v is not None})
        request = httpx.Request(
            method,
            _url(self._url + path),
            headers=self._headers if body is None else self._headers | _JSON,
            content=body,
            files=form,
            extensions=self._extensions,
        )
        deadline = time.monotonic() + (self._retry_for if retry_for is None else retry_for)
        pause = _FIRST_PAUSE
        while True:
            try:
                response = self._transport().handle_request(request)
                response.read()
            except httpx.TransportError as failure:
                if "CERTIFICATE_VERIFY_FAILED" in str(failure):  # Waiting would not help.
                    remedy = "For a private certificate, set SSL_CERT_FILE to its authority's file."
                    raise GainkeeperError(f"{failure}. {remedy}") from failure
                reason, wait = str(failure), pause
                may_retry = repeatable or isinstance(failure, _NEVER_SENT)
            else:
                if response.is_success and not _is_web_page(response):
                    return response.content
                refusal = _refusal(response)
                if response.status_code < 500 and response.status_code != 429:
                    raise refusal
                reason, may_retry = str(refusal), repeatable
                after = response.headers.get("Retry-After", "")
                wait = float(after) if after.isdecimal() else pause
            if not may_retry or time.monotonic() + wait > deadline:
                raise UnavailableError(f"The service at {self._url} is unavailable. {reason}")
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _transport(self) -> httpx.HTTPTransport:
        process = os.getpid()
        if transport := self._transports.get(process):
            return transport
        url = _url(self._url)
        # Plain HTTP has no certificate, and is spared loading the authorities.
        transport = httpx.HTTPTransport(verify=url.scheme == "https", proxy=_proxy_for(url))
        return self._transports.setdefault(process, transport)


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """A cluster's proxy cannot reach loopback, whatever the environment says."""
    proxy = getproxies().get(url.scheme)
    if not proxy or _LOOPBACK.fullmatch(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    return httpx.Proxy(proxy if "://" in proxy else f"http://{proxy}")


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


def _refusal(response: httpx.Response) -> RefusedError:
    try:
        findings = Problem.model_validate_json(response.content).findings
    except ValidationError:
        message = (
            f"HTTP {response.status_code} from something other than Gainkeeper. Check the URL."
        )
        findings = [Finding(severity="error", code="foreign_answer", path="", message=message)]
    return RefusedError(response.status_code, findings)
