"""Copies a multipart form to a scratch file. A worker takes it apart, so no report waits for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool

from gainkeeper.multipart import MEDIA_TYPE, Upload, no_room
from gainkeeper.schemas.beast import UPLOAD_BYTES
from gainkeeper.schemas.findings import RefusalError, error


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[Upload]:
    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() != MEDIA_TYPE.encode() or not options.get(b"boundary"):
        message = f"Send the files as {MEDIA_TYPE} with a boundary, as `curl -F name=@file` does."
        raise RefusalError(415, error("unsupported_media_type", "", message))
    _check_size(int(request.headers.get("content-length", 0)))
    with NamedTemporaryFile(prefix="gainkeeper-upload-") as file:
        try:
            async for chunk in request.stream():
                _check_size(file.tell() + len(chunk))
                await run_in_threadpool(file.write, chunk)
            file.flush()
        except OSError as cause:
            raise no_room(cause) from None
        yield Upload(Path(file.name), options[b"boundary"])


def _check_size(size: int) -> None:
    if size > UPLOAD_BYTES:
        message = f"An upload holds at most {UPLOAD_BYTES // 2**20} MiB. Leave out the sequences."
        raise RefusalError(413, error("limit_exceeded", "", message))
