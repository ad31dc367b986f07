"""What a worker does with the parts of an uploaded form."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from gainkeeper.beast.state import write_state
from gainkeeper.checks.files import check_files
from gainkeeper.checks.kinds import KnownFile, identify
from gainkeeper.schemas.beast import BeastAnalysis
from gainkeeper.schemas.checks import CheckOptions
from gainkeeper.schemas.runs import Snapshot


class FormPart(NamedTuple):
    field: str
    name: str
    """The sender's name for the file, or else the field's."""
    path: Path


def check_form(form: Sequence[FormPart]) -> bytes:
    with _opened(form) as parts:
        files = [file for field, file in parts if field == "files"]
        options = {field: _text(file) for field, file in parts if field != "files"}
        return check_files(files, CheckOptions.model_validate(options)).encode()


def analyse_form(form: Sequence[FormPart]) -> bytes:
    """Here the fields say what each file must be."""
    with _opened(form) as parts:
        given = dict(parts)
        if (xml := given["xml"]).kind != "beast_analysis":
            raise xml.refusal(("xml",))
        files = [xml]
        if "state" in given:
            files.append(given["state"]._replace(kind="beast_state"))
        if "variables" in given:
            files.append(given["variables"]._replace(kind="variables"))
        version = _text(given["beast_version"]) if "beast_version" in given else ""
        result = check_files(files, CheckOptions(beast_version=version))
        return result.model_dump_json(include=set(BeastAnalysis.model_fields)).encode()


def write_form(form: Sequence[FormPart], run: Snapshot) -> bytes:
    with _opened(form) as [(_, state)]:
        return write_state(state.read(), run)


@contextmanager
def _opened(form: Sequence[FormPart]) -> Iterator[list[tuple[str, KnownFile]]]:
    with ExitStack() as stack:
        yield [(p.field, identify(p.name, stack.enter_context(p.path.open("rb")))) for p in form]


def _text(file: KnownFile) -> str:
    return file.read().decode(errors="replace")
