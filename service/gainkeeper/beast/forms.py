"""What a worker does with the files of an uploaded form."""

from collections.abc import Mapping
from pathlib import Path

from gainkeeper.beast.state import write_state
from gainkeeper.beast.variables import read_variables
from gainkeeper.schemas import limits
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.validation import require_size


def analyse_form(form: Mapping[str, Path]) -> bytes:
    from gainkeeper.beast.analysis import analyse  # The service itself is spared lxml.

    small = {name: _whole(name, file) for name, file in form.items() if name != "xml"}
    with form["xml"].open("rb") as xml:
        return analyse(
            xml,
            state=small.get("state"),
            variables=read_variables(small.get("variables", b"")),
            beast_version=small.get("beast_version", b"").decode(errors="replace"),
        ).encode()


def write_form(form: Mapping[str, Path], run: Snapshot) -> bytes:
    return write_state(_whole("state", form["state"]), run)


def _whole(name: str, file: Path) -> bytes:
    size = file.stat().st_size
    require_size(size, limits.SIDE_FILE_BYTES, "This field", "Check the file.", (name,))
    return file.read_bytes()
