"""Requests, and retries through an outage."""

import os
import re
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import SplitResult, quote, urlencode

from pydantic import AnyHttpUrl, ValidationError

from gainkeeper.client.errors import GainkeeperError, RefusedError, UnavailableError
from gainkeeper.client.transport import (
    Form,
    NoReplyError,
    NotSentError,
    Reply,
    Request,
    Transport,
    transport_to,
    with_form,
)
from gainkeeper.schemas.findings import Problem, error

_JSON = {"Content-Type": "application/json"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


@lru_cache(maxsize=256)
def run_path(name: str, *rest: str) -> str:
    # Unescaped, a name of dots would be read as a step up the path.
    return "/v1/runs/" + "/".join(quote(s, safe="").replace(".", "%2E") for s in (name, *rest))


class Connection:
    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float) -> None:
        self._url = _checked_url(url)
        self._headers = {"Authorization": f"Bearer {_checked_token(token)}"} if token else {}
        self._retry_for = retry_for
        self._timeout = timeout
        # By process: a forked child that shared a socket would read its siblings' answers.
        self._transports: dict[int, Transport] = {}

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
        form: Form | None = None,
        repeatable: bool = True,
        retry_for: float | None = None,
    ) -> bytes:
        """A request that is not `repeatable` is sent again only if it never left this machine."""
        if query:
            path += "?" + urlencode({k: v for k, v in query.items() if v is not None})
        headers = self._headers if body is None else self._headers | _JSON
        request = Request(method, self._url.path + path, headers, body)
        if form:
            request = with_form(request, form)

        deadline = time.monotonic() + (self._retry_for if retry_for is None else retry_for)
        pause = _FIRST_PAUSE
        while True:
            try:
                reply = self._transport().send(request)
            except NoReplyError as failure:
                reason, wait = str(failure), pause
                may_retry = repeatable or isinstance(failure, NotSentError)
            else:
                if 200 <= reply.status < 300 and not _is_web_page(reply):
                    return reply.content
                refusal = _refusal(reply)
                if reply.status < 500 and reply.status != 429:
                    raise refusal
                reason, may_retry = str(refusal), repeatable
                after = reply.headers.get("Retry-After", "")
                wait = float(after) if after.isdecimal() else pause
            if not may_retry or time.monotonic() + wait > deadline:
                where = self._url.geturl()
                raise UnavailableError(f"The service at {where} is unavailable. {reason}")
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _transport(self) -> Transport:
        process = os.getpid()
        if transport := self._transports.get(process):
            return transport
        return self._transports.setdefault(process, transport_to(self._url, self._timeout))


def _checked_url(text: str) -> SplitResult:
    """Without a user and password, which nothing reads and no message may show."""
    try:
        url = AnyHttpUrl(text)
    except ValidationError:
        message = "The service's address is not a URL. Give one such as http://127.0.0.1:8000."
        raise GainkeeperError(message) from None
    return SplitResult(url.scheme, f"{url.host}:{url.port}", (url.path or "").rstrip("/"), "", "")


def _checked_token(token: str) -> str:
    if not re.fullmatch(r"\s*[!-~]*\s*", token):
        raise GainkeeperError("A token is one word of ASCII text. Copy it again.")
    return token.strip()


def _is_web_page(reply: Reply) -> bool:
    """Such as a gateway's sign-in page, which comes with a 200."""
    return "text/html" in reply.headers.get("Content-Type", "")


def _refusal(reply: Reply) -> RefusedError:
    try:
        findings = Problem.model_validate_json(reply.content).findings
    except ValidationError:
        message = f"HTTP {reply.status} from something other than Gainkeeper. Check the URL."
        findings = [error("foreign_answer", "", message)]
    return RefusedError(reply.status, findings)
