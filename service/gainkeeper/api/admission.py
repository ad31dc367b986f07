"""Admitting a request: bounds on those in progress, and on the large bodies that they hold."""

from urllib.parse import unquote

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gainkeeper.api import metrics
from gainkeeper.api.auth import Headers
from gainkeeper.errors import RefusalError, invalid, unavailable
from gainkeeper.schemas import limits


class AdmissionMiddleware:
    def __init__(self, app: ASGIApp, max_requests: int) -> None:
        self._app = app
        self._max_requests = max_requests
        self._requests = 0
        self._body_bytes = 0
        metrics.requests_in_progress.set_function(lambda: self._requests)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _check_path(scope["raw_path"])
        if not scope["path"].startswith("/v1/"):  # An overloaded service can still be watched.
            await self._app(scope, receive, send)
            return

        if self._requests >= self._max_requests:
            raise _overloaded("requests")
        self._requests += 1
        try:
            serve = self._app if _has_small_body(dict(scope["headers"])) else self._serve_metered
            await serve(scope, receive, send)
        finally:
            self._requests -= 1

    async def _serve_metered(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Large bodies share a budget. Small ones are free, so uploads cannot shut out reports."""
        held = 0
        waits_on_disk = b"multipart/" in dict(scope["headers"]).get(b"content-type", b"")
        most = limits.BODY_BYTES if waits_on_disk else limits.HELD_BODY_BYTES

        async def metered() -> Message:
            nonlocal held
            message = await receive()
            more = min(len(message.get("body", b"")), most - held)
            held += more
            self._body_bytes += more
            if (
                more
                and held > limits.SMALL_BODY_BYTES
                and self._body_bytes > limits.HELD_BODY_BYTES
            ):
                raise _overloaded("large requests")
            return message

        try:
            await self._app(scope, metered, send)
        finally:
            self._body_bytes -= held


def _overloaded(what: str) -> RefusalError:
    message = f"Too many {what} are in progress. Send the same one again shortly."
    return unavailable("overloaded", message)


def _has_small_body(headers: Headers) -> bool:
    declared = int(headers.get(b"content-length", 0))
    return declared <= limits.SMALL_BODY_BYTES and b"transfer-encoding" not in headers


def _check_path(raw_path: bytes) -> None:
    """Routing sees the decoded path, where either fault would lead to another run or route."""
    if b"%" not in raw_path or not raw_path.startswith(b"/v1/runs/"):
        return
    if b"%2f" in raw_path.lower():
        raise invalid("invalid_name", ("name",), "The name is part of a URL: use one without '/'.")
    try:
        unquote(raw_path, errors="strict")
    except UnicodeDecodeError:
        message = "The name is not UTF-8. Percent-encode its UTF-8 bytes, such as %C3%A9 for é."
        raise invalid("invalid_name", ("name",), message) from None
