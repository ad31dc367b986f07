"""Multipart forms, in flat memory.

The server only copies the body to a scratch file. A worker takes it apart, so that no upload holds
up a report.
"""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import BinaryIO, NamedTuple, cast

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool

from gainkeeper.schemas.beast import UPLOAD_BYTES
from gainkeeper.schemas.findings import RefusalError, error, invalid, quote, suggest

MEDIA_TYPE = "multipart/form-data"
_CHUNK_BYTES = 2**18


class Upload(NamedTuple):
    path: Path
    boundary: bytes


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
            message = f"The service cannot hold the upload: {cause.strerror}. Free its TMPDIR."
            raise RefusalError(503, error("no_scratch_space", "", message)) from None
        yield Upload(Path(file.name), options[b"boundary"])


def _check_size(size: int) -> None:
    if size > UPLOAD_BYTES:
        message = f"An upload holds at most {UPLOAD_BYTES // 2**20} MiB. Leave out the sequences."
        raise RefusalError(413, error("limit_exceeded", "", message))


@contextmanager
def opened(upload: Upload, required: str, *optional: str) -> Iterator[dict[str, BinaryIO]]:
    """Each field of the form as a scratch file."""
    with ExitStack() as files, upload.path.open("rb") as body:
        form = _Form(files, (required, *optional))
        try:
            parser = MultipartParser(upload.boundary, form.callbacks())  # type: ignore[arg-type]
            while chunk := body.read(_CHUNK_BYTES):
                parser.write(chunk)
        except FormParserError as cause:
            raise _malformed(str(cause)[:200]) from None
        if not form.is_complete:
            raise _malformed("it ends before its closing boundary")
        if required not in form.fields:
            message = f"This field is required. Add it, as `curl -F {required}=@file` does."
            raise invalid("missing_field", required, message)
        yield form.fields


def _malformed(reason: str) -> RefusalError:
    message = f"This is not a valid multipart form: {reason}. Let an HTTP library write it."
    return RefusalError(400, error("invalid_form", "", message))


class _Form:
    def __init__(self, files: ExitStack, known: Collection[str]) -> None:
        self.fields: dict[str, BinaryIO] = {}
        self.is_complete = False
        self._seen: set[str] = set()
        self._files, self._known = files, known
        self._header, self._value = bytearray(), bytearray()
        self._name, self._is_file = "", False

    def callbacks(self) -> dict[str, object]:
        return {
            "on_part_begin": lambda: setattr(self, "_name", ""),
            "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
            "on_header_end": self._read_header,
            "on_headers_finished": self._open_field,
            "on_part_data": lambda data, start, end: self.fields[self._name].write(data[start:end]),
            "on_part_end": self._drop_if_left_blank,
            "on_end": lambda: setattr(self, "is_complete", True),
        }

    def _read_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            _, options = parse_options_header(bytes(self._value))
            self._name = options.get(b"name", b"").decode(errors="replace")
            self._is_file = bool(options.get(b"filename"))
        self._header.clear()
        self._value.clear()

    def _open_field(self) -> None:
        name = self._name
        if name not in self._known:
            message = f"Unknown field {quote(name)}. {suggest(name, self._known)}"
            raise invalid("unknown_field", name[:80], message)
        if name in self._seen:
            raise invalid("invalid_value", name, "This field is sent twice. Send it once.")
        self._seen.add(name)
        self.fields[name] = cast(BinaryIO, self._files.enter_context(TemporaryFile()))  # noqa: SIM115

    def _drop_if_left_blank(self) -> None:
        """Browsers also send the inputs that nobody filled in."""
        if not self._is_file and self._name in self.fields and not self.fields[self._name].tell():
            self.fields.pop(self._name).close()
