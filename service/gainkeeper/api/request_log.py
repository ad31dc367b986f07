"""The outermost middleware: it times and logs a request, and responds to the others' refusals."""

import logging
from asyncio import CancelledError
from collections.abc import Awaitable
from functools import cache
from http import HTTPMethod
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gainkeeper.api import metrics
from gainkeeper.api.errors import refuse
from gainkeeper.errors import RefusalError, unavailable

logger = logging.getLogger(__name__)

_LOGGED_PATH_LENGTH = 500
_METHODS = frozenset(HTTPMethod)

_timer = cache(metrics.request_seconds.labels)


class RequestLogMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = perf_counter(), 500

        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, noting_status)
        except RefusalError as refusal:
            await refuse(scope, refusal)(scope, receive, noting_status)
        except CancelledError:  # The drain has run out of time.
            message = "The service is stopping. Send the same request again shortly."
            stopping = unavailable("stopping", message)
            await refuse(scope, stopping)(scope, receive, noting_status)
        finally:
            _record(scope, status, perf_counter() - started)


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
