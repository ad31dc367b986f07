"""Requests, and retries through an outage."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import IO, Any
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from gainkeeper.client.errors import RefusedError, UnavailableError
from gainkeeper.client.transport import transport_to
from gainkeeper.schemas.findings import Problem, error

_JSON = {"Content-Type": "application/json"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0

_parsed = lru_cache(maxsize=256)(httpx.URL)


def run_path(name: str, *rest: str) -> str:
    # Unescaped, a name of dots would be read as a step up the path.
    return "/v1/runs/" + "/".join(quote(s, safe="").replace(".", "%2E") for s in (name, *rest))


class Connection:
    """Uses httpx's transport directly: cookies and redirects would add half to a report's cost."""

    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float) -> None:
        self.retry_for = retry_for
        self._base = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict()}
        self._http = transport_to(httpx.URL(url), timeout)

    def close(self) -> None:
        self._http.close()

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
        request = httpx.Request(
            method,
            _parsed(self._base + path),
            content=body,
            files=form,
            headers=self._headers if body is None else self._headers | _JSON,
            params=query and {key: value for key, value in query.items() if value is not None},
            extensions=self._extensions,
        )
        deadline = time.monotonic() + (self.retry_for if retry_for is None else retry_for)
        pause = _FIRST_PAUSE
        while True:
            try:
                response = self._http.handle_request(request)
                response.read()
            except httpx.TransportError as failure:
                reason, wait = f"{type(failure).__name__}: {failure}", pause
                may_retry = repeatable or isinstance(failure, _NEVER_SENT)
                may_retry &= not isinstance(failure, httpx.UnsupportedProtocol)
            else:
                if response.is_success:
                    return response.content
                refusal = _refusal(response)
                if response.status_code < 500 and response.status_code != 429:
                    raise refusal
                after = response.headers.get("Retry-After", "")
                reason, wait = str(refusal), float(after) if after.isdecimal() else pause
                may_retry = repeatable
            if not may_retry or time.monotonic() + wait > deadline:
                where = _parsed(self._base).copy_with(userinfo=b"")
                raise UnavailableError(f"The service at {where} did not answer. {reason}")
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)


def _refusal(response: httpx.Response) -> RefusedError:
    try:
        findings = Problem.model_validate_json(response.content).findings
    except ValidationError:
        message = (
            f"HTTP {response.status_code} from something other than Gainkeeper. Check the URL."
        )
        findings = [error("foreign_answer", "", message)]
    return RefusedError(response.status_code, findings)
