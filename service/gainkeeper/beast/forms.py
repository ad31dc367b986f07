"""What a worker does with an uploaded form."""

from io import SEEK_END
from typing import BinaryIO

from gainkeeper.beast.state import write_state
from gainkeeper.beast.variables import read_variables
from gainkeeper.multipart import Upload, opened
from gainkeeper.schemas.beast import SIDE_FILE_BYTES, AnalysisForm, StateForm
from gainkeeper.schemas.findings import RefusalError, error
from gainkeeper.schemas.runs import Snapshot


def analyse_form(upload: Upload) -> bytes:
    from gainkeeper.beast.analysis import analyse  # The service itself is spared lxml.

    with opened(upload, *AnalysisForm.model_fields) as form:
        small = {name: _whole(name, file) for name, file in form.items() if name != "xml"}
        return analyse(
            form["xml"],
            state=small.get("state"),
            variables=read_variables(small.get("variables", b"")),
            beast_version=small.get("beast_version", b"").decode(errors="replace"),
        ).encode()


def write_form(upload: Upload, run: Snapshot) -> bytes:
    with opened(upload, *StateForm.model_fields) as form:
        return write_state(_whole("state", form["state"]), run)


def _whole(name: str, file: BinaryIO) -> bytes:
    if file.seek(0, SEEK_END) > SIDE_FILE_BYTES:
        message = f"This field holds at most {SIDE_FILE_BYTES // 2**20} MiB. Check the file."
        raise RefusalError(413, error("limit_exceeded", name, message))
    file.seek(0)
    return file.read()
