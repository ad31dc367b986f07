"""The file that `check` or `import` is given: a BEAST analysis, or JSON."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gainkeeper.beast.file_kinds import refuse_known_kinds
from gainkeeper.errors import invalid
from gainkeeper.schemas import limits
from gainkeeper.schemas.beast import BeastAnalysis
from gainkeeper.validation import require_size

_BEFORE_TEXT = b"\xef\xbb\xbf\xfe\xff\x00 \t\r\n"  # Byte-order marks and blanks, UTF-16's too.


class BeastOptions(NamedTuple):
    state: Path | None
    define: list[str] | None
    variables: Path | None
    beast_version: str | None


def read(file: Path, beast: BeastOptions) -> BeastAnalysis | bytes:
    """XML as an analysis; anything else as it is."""
    with _seekable(file) as stream:
        head = stream.read(4096)
        stream.seek(0)
        if file.suffix.lower() == ".xml" or head.lstrip(_BEFORE_TEXT).startswith(b"<"):
            return _analyse(stream, beast)
        refuse_known_kinds(head)
        content = stream.read(limits.BODY_BYTES + 1)
    remedy = "Check that it is the right file."
    require_size(len(content), limits.BODY_BYTES, "This is not XML, and JSON", remedy)
    for option, given in beast._asdict().items():
        if given:
            message = f"--{option.replace('_', '-')} is for BEAST XML, which this is not. Drop it."
            raise invalid("invalid_value", (option,), message)
    return content


@contextmanager
def _seekable(file: Path) -> Iterator[BinaryIO]:
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        yield stream if stream.seekable() else io.BytesIO(stream.read())


def _analyse(xml: BinaryIO, beast: BeastOptions) -> BeastAnalysis:
    from gainkeeper.beast.analysis import analyse
    from gainkeeper.beast.variables import read_variables

    variables = read_variables(beast.variables.read_bytes()) if beast.variables else {}
    for definitions in beast.define or ():
        variables |= read_variables(definitions.encode(errors="replace"))
    state = beast.state.read_bytes() if beast.state else None
    return analyse(xml, state=state, variables=variables, beast_version=beast.beast_version)
