"""What every route needs: the keeper, the body's bytes, and an answer that is already JSON.

Routes read their own bodies, which is several times as fast as FastAPI's way and lets a worker do
the parsing. `openapi.documented` puts the models back into the OpenAPI document.
"""

from fastapi import Request, Response

from gainkeeper.keeper import Keeper
from gainkeeper.runs.state import Outcome
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import RefusalError, error, invalid, quote, suggest


def keeper_of(request: Request) -> Keeper:
    keeper: Keeper = request.app.state.keeper
    return keeper


async def json_body(request: Request) -> bytes:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        message = f"Send the header 'Content-Type: application/json' (got {quote(media_type)})."
        raise RefusalError(415, error("unsupported_media_type", "", message))
    _require_within_limit(int(request.headers.get("content-length", 0)))
    chunks, length = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        _require_within_limit(length := length + len(chunk))
    return b"".join(chunks)


def _require_within_limit(length: int) -> None:
    if length > limits.BODY_BYTES:
        message = f"A body holds at most {limits.BODY_BYTES // 2**20} MiB. Send it in pieces."
        raise RefusalError(413, error("limit_exceeded", "", message))


def refuse_other_parameters(request: Request, *known: str) -> None:
    """A misspelt `mode` must not start a run afresh."""
    for name in request.query_params:
        if name not in known:
            message = f"Unknown query parameter {quote(name)}. {suggest(name, known)}"
            raise invalid("unknown_field", name[: limits.NAME_LENGTH], message)


def answer(content: bytes) -> Response:
    return Response(content, media_type="application/json")


def committed(outcome: Outcome) -> Response:
    return Response(outcome.answer, 201 if outcome.created else 200, media_type="application/json")
