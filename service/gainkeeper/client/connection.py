"""Requests, and retries through an outage."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from gainkeeper.client.errors import RefusedError, UnavailableError
from gainkeeper.schemas.findings import Problem, error

Document = Mapping[str, Any] | BaseModel

_JSON = {"Content-Type": "application/json"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


def encode(document: Document) -> bytes:
    """NumPy's arrays and numbers may stand anywhere in the document."""
    if isinstance(document, BaseModel):
        return document.model_dump_json(exclude_unset=True).encode()
    return to_json(document, fallback=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def run_path(name: str, *rest: str) -> str:
    # Unescaped, a name of dots would be read as a step up the path.
    return "/v1/runs/" + "/".join(quote(s, safe="").replace(".", "%2E") for s in (name, *rest))


class Connection:
    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float) -> None:
        self.retry_for = retry_for
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=timeout,
            trust_env=httpx.URL(url).host not in _LOOPBACK,  # A cluster's proxy cannot reach it.
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        form: Mapping[str, tuple[str | None, bytes]] | None = None,
        repeatable: bool = True,
        retry_for: float | None = None,
    ) -> bytes:
        """A request that is not `repeatable` is sent again only if it never left this machine."""
        request = self._http.build_request(
            method,
            path,
            content=body,
            files=form,
            headers=None if body is None else _JSON,
            params=query and {key: value for key, value in query.items() if value is not None},
        )
        deadline = time.monotonic() + (self.retry_for if retry_for is None else retry_for)
        pause = _FIRST_PAUSE
        while True:
            try:
                response = self._http.send(request)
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
                where = self._http.base_url.copy_with(userinfo=b"")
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
