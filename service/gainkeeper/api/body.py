"""Bodies in and out.

Routes read their own bodies, which is several times as fast as FastAPI's way and lets a worker do
the parsing. `openapi.documented` puts the models back into the OpenAPI document.
"""

from collections.abc import Callable

from fastapi import Request, Response
from starlette.types import Message

from gainkeeper.api.responses import response_of
from gainkeeper.errors import RefusalError, error, quote
from gainkeeper.runs.state import Outcome
from gainkeeper.schemas import limits
from gainkeeper.validation import require_size


def observed(request: Request, observe: Callable[[int, bytes], None]) -> Request:
    """The same request. `observe` gets its declared size, then each chunk with the size so far."""
    observe(int(request.headers.get("content-length", 0)), b"")
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        chunk = message.get("body", b"")
        observe(size := size + len(chunk), chunk)
        return message

    return Request(request.scope, receive)


async def json_body(request: Request, allowance: int = 1) -> bytes:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        message = f"Send the header 'Content-Type: application/json' (got {quote(media_type)})."
        raise RefusalError(415, error("unsupported_media_type", (), message))
    limit, remedy = allowance * limits.BODY_BYTES, "Send it in pieces."
    return await observed(
        request, lambda size, _: require_size(size, limit, "A body", remedy)
    ).body()


def json_response(content: bytes, status: int = 200) -> Response:
    return response_of(content, status, "application/json")


def committed(outcome: Outcome) -> Response:
    return json_response(outcome.response, 201 if outcome.created else 200)
