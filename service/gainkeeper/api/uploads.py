"""A multipart form as scratch files, which a worker can open."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import get_origin

from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from gainkeeper.checks.forms import FormPart
from gainkeeper.errors import RefusalError, error, invalid, quote, suggest, unavailable
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Model
from gainkeeper.validation import require_size

FORM_TYPE = "multipart/form-data"

_TAIL_BYTES = 1024


@asynccontextmanager
async def received(request: Request, model: type[Model]) -> AsyncIterator[list[FormPart]]:
    """A file for each part that was filled in."""
    with TemporaryDirectory(prefix="gainkeeper-upload-") as folder:
        try:
            async with _form(request) as form:
                files = await run_in_threadpool(_save, form, model, Path(folder))
        except OSError as cause:
            message = f"The service cannot hold the upload: {cause.strerror}. Free its TMPDIR."
            raise unavailable("no_scratch_space", message) from None
        yield files


@asynccontextmanager
async def _form(request: Request) -> AsyncIterator[FormData]:
    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() != FORM_TYPE.encode() or not options.get(b"boundary"):
        message = f"Send the files as {FORM_TYPE} with a boundary, as `curl -F name=@file` does."
        raise RefusalError(415, error("unsupported_media_type", (), message))
    tail = bytearray()

    def observe(size: int, chunk: bytes) -> None:
        require_size(size, limits.UPLOAD_BYTES, "An upload", "Leave out the sequences.")
        tail[:] = (tail + chunk)[-_TAIL_BYTES:]

    try:
        async with _observed(request, observe).form(max_part_size=limits.SIDE_FILE_BYTES) as form:
            if b"--%s--" % options[b"boundary"] not in tail:  # Starlette would not notice.
                raise _malformed("it ends before its closing boundary")
            yield form
    except HTTPException as cause:
        raise _malformed(cause.detail.rstrip(".")) from None


def _observed(request: Request, observe: Callable[[int, bytes], None]) -> Request:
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


def _save(form: FormData, model: type[Model], folder: Path) -> list[FormPart]:
    parts: list[FormPart] = []
    for name, part in form.multi_items():
        if name not in model.model_fields:
            message = f"Unknown field {quote(name)}. {suggest(name, model.model_fields)}"
            raise invalid("unknown_field", (name,), message)
        is_list = get_origin(model.model_fields[name].annotation) is list
        if len(form.getlist(name)) > 1 and not is_list:
            raise invalid("invalid_value", (name,), "This field is sent twice. Send it once.")
        # Browsers also send the inputs that nobody filled in.
        if (part.filename or part.size) if isinstance(part, UploadFile) else part:
            path = folder / str(len(parts))
            with path.open("wb") as file:
                copyfileobj(BytesIO(part.encode()) if isinstance(part, str) else part.file, file)
            parts.append(FormPart(name, getattr(part, "filename", None) or name, path))
    for name, field in model.model_fields.items():
        if field.is_required() and all(part.field != name for part in parts):
            message = f"This field is required. Add it, as `curl -F {name}=@file` does."
            raise invalid("missing_field", (name,), message)
    return parts


def _malformed(reason: str) -> RefusalError:
    message = (
        f"This multipart form cannot be read: {reason}. Send files as `curl -F name=@file` does."
    )
    return RefusalError(400, error("invalid_form", (), message))
