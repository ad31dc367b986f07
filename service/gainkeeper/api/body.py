"""Bodies in and out.

Routes read their own bodies, which is several times as fast as FastAPI's way and lets a worker do
the parsing. `openapi.documented` puts the models back into the OpenAPI document.
"""

from fastapi import Request, Response

from gainkeeper.api.responses import response_of
from gainkeeper.errors import RefusalError, error, quote
from gainkeeper.runs.state import Outcome
from gainkeeper.schemas import limits
from gainkeeper.validation import require_size


async def json_body(request: Request, allowance: int = 1) -> bytes:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        message = f"Send the header 'Content-Type: application/json' (got {quote(media_type)})."
        raise RefusalError(415, error("unsupported_media_type", (), message))
    limit, remedy = allowance * limits.BODY_BYTES, "Send it in pieces."
    require_size(int(request.headers.get("content-length", 0)), limit, "A body", remedy)
    chunks, size = [], 0
    async for chunk in request.stream():
        require_size(size := size + len(chunk), limit, "A body", remedy)
        chunks.append(chunk)
    return b"".join(chunks)


def json_response(content: bytes, status: int = 200) -> Response:
    return response_of(content, status, "application/json")


def committed(outcome: Outcome) -> Response:
    return json_response(outcome.response, 201 if outcome.created else 200)
