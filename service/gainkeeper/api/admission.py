"""The one layer around the application: it admits a request, times it and logs it.

It lies on the path of every report, so it is plain ASGI and builds no request object.
"""

import logging
from asyncio import CancelledError
from collections.abc import Awaitable
from functools import cache
from http import HTTPMethod
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gainkeeper.api import metrics
from gainkeeper.api.auth import Headers, check_caller, check_path
from gainkeeper.api.errors import refuse
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import RefusalError, error
from gainkeeper.server.tokens import Tokens

logger = logging.getLogger(__name__)

_SMALL_BODY_BYTES = 2**16
_LOGGED_PATH_LENGTH = 500
_METHODS = frozenset(HTTPMethod)

_timer = cache(metrics.request_seconds.labels)


class Front:
    def __init__(self, app: ASGIApp, tokens: Tokens, max_requests: int) -> None:
        self._app = app
        self._tokens = tokens
        self._max_requests = max_requests
        self._requests = 0
        self._body_bytes = 0
        metrics.requests_in_progress.set_function(lambda: self._requests)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = perf_counter(), 500

        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._serve(scope, receive, noting_status)
        except RefusalError as refusal:
            await refuse(scope, refusal)(scope, receive, noting_status)
        except CancelledError:  # The drain has run out of time.
            message = "The service is stopping. Send the same request again shortly."
            stopping = RefusalError(503, error("stopping", "", message))
            await refuse(scope, stopping)(scope, receive, noting_status)
        finally:
            _record(scope, status, perf_counter() - started)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        check_caller(scope, headers, self._tokens)
        check_path(scope["raw_path"])
        if not scope["path"].startswith("/v1/"):  # An overloaded service can still be watched.
            await self._app(scope, receive, send)
            return

        if self._requests >= self._max_requests:
            raise _overloaded("requests")
        self._requests += 1
        try:
            serve = self._app if _has_small_body(headers) else self._serve_metered
            await serve(scope, receive, send)
        finally:
            self._requests -= 1

    async def _serve_metered(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Large bodies share a budget. Small ones are free, so uploads cannot shut out reports."""
        held = 0

        async def metered() -> Message:
            nonlocal held
            message = await receive()
            # Only files may be longer than BODY_BYTES, and those wait on disk.
            more = min(len(message.get("body", b"")), limits.BODY_BYTES - held)
            held += more
            self._body_bytes += more
            if more and held > _SMALL_BODY_BYTES and self._body_bytes > limits.HELD_BODY_BYTES:
                raise _overloaded("large requests")
            return message

        try:
            await self._app(scope, metered, send)
        finally:
            self._body_bytes -= held


def _overloaded(what: str) -> RefusalError:
    message = f"Too many {what} are in progress. Send the same one again shortly."
    return RefusalError(503, error("overloaded", "", message))


def _has_small_body(headers: Headers) -> bool:
    declared = int(headers.get(b"content-length", 0))
    return declared <= _SMALL_BODY_BYTES and b"transfer-encoding" not in headers


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _timer(method, getattr(scope.get("route"), "path", "other"), status).observe(seconds)

    if status >= 500:
        level = logging.WARNING
    elif status >= 400 or method in ("PUT", "DELETE"):
        level = logging.INFO
    else:
        level = logging.DEBUG
    if logger.isEnabledFor(level):
        # Neither headers nor the query are logged: both can hold tokens.
        fields = {
            "method": method,
            "path": scope["path"][:_LOGGED_PATH_LENGTH],
            "status": status,
            "seconds": round(seconds, 4),
            "client": scope["client"] and scope["client"][0],
        }
        logger.log(level, "Request", extra=fields | scope.get("logged", {}))
