"""Taking apart a multipart form that waits in a scratch file, in flat memory."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from threading import Event
from typing import BinaryIO, NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser

from gainkeeper.schemas.beast import SIDE_FILE_BYTES
from gainkeeper.schemas.findings import RefusalError, error, invalid, quote, suggest

MEDIA_TYPE = "multipart/form-data"


class Upload(NamedTuple):
    path: Path
    boundary: bytes


@contextmanager
def opened(upload: Upload, required: str, *optional: str) -> Iterator[dict[str, BinaryIO]]:
    """Each field of the form as a file."""
    known = (required, *optional)
    parts: dict[str, Field | File] = {}
    with ExitStack() as closing:

        def keep(part: Field | File) -> None:
            closing.callback(part.close)
            name = (part.field_name or b"").decode(errors="replace")
            if name not in known:
                message = f"Unknown field {quote(name)}. {suggest(name, known)}"
                raise invalid("unknown_field", name[:80], message)
            if parts.setdefault(name, part) is not part:
                raise invalid("invalid_value", name, "This field is sent twice. Send it once.")

        _take_apart(upload, keep)
        fields = {name: content for name, part in parts.items() if (content := _content(part))}
        if required not in fields:
            message = f"This field is required. Add it, as `curl -F {required}=@file` does."
            raise invalid("missing_field", required, message)
        yield fields


def _take_apart(upload: Upload, keep: Callable[[Field | File], None]) -> None:
    ended = Event()
    try:
        config = {"MAX_FIELD_SIZE": SIDE_FILE_BYTES}  # Only files go to disk.
        parser = FormParser(MEDIA_TYPE, keep, keep, ended.set, upload.boundary, config=config)
        with upload.path.open("rb") as body:
            copyfileobj(body, parser)
    except OSError as cause:
        raise no_room(cause) from None
    except FormParserError as cause:
        raise _malformed(str(cause)[:200].rstrip(".")) from None
    if not ended.is_set():
        raise _malformed("it ends before its closing boundary")


def _content(part: Field | File) -> BinaryIO | None:
    """None for an input that nobody filled in, which browsers send too."""
    if isinstance(part, Field):
        return BytesIO(part.value) if part.value else None
    return part.file_object if part.file_name or part.size else None


def no_room(cause: OSError) -> RefusalError:
    message = f"The service cannot hold the upload: {cause.strerror or cause}. Free its TMPDIR."
    return RefusalError(503, error("no_scratch_space", "", message))


def _malformed(reason: str) -> RefusalError:
    message = (
        f"This multipart form cannot be read: {reason}. Send files as `curl -F name=@file` does."
    )
    return RefusalError(400, error("invalid_form", "", message))
