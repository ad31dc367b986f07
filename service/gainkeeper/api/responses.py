"""Responses, and the budget for large ones that their callers have not read yet."""

from fastapi import Response
from starlette.types import Receive, Scope, Send

from gainkeeper.errors import unavailable
from gainkeeper.schemas import limits

_SLICE_BYTES = 2**18


def response_of(content: bytes, status: int, media_type: str) -> Response:
    kind = Response if len(content) <= limits.SMALL_BODY_BYTES else _LargeResponse
    return kind(content, status, media_type=media_type)


class _LargeResponse(Response):
    """Sent as fast as it is read, so its request stays in progress while it holds memory."""

    held_bytes = 0

    async def __call__(self, scope: Scope, _receive: Receive, send: Send) -> None:
        size = len(self.body)
        # A change has been committed by now, and must not look refused.
        if _LargeResponse.held_bytes + size > limits.HELD_BODY_BYTES and scope.get("only_reads"):
            message = "Too many large responses are unread. Send the same request again shortly."
            raise unavailable("overloaded", message)
        _LargeResponse.held_bytes += size
        try:
            start = {"status": self.status_code, "headers": self.raw_headers}
            await send({"type": "http.response.start", **start})
            for first in range(0, size, _SLICE_BYTES):
                end = first + _SLICE_BYTES
                piece = {"body": self.body[first:end], "more_body": end < size}
                await send({"type": "http.response.body", **piece})
        finally:
            _LargeResponse.held_bytes -= size
