"""Checking, importing and exporting files, with the functions that the API's routes call."""

import io
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

from gainkeeper.beast.analysis import analyse
from gainkeeper.beast.state import write_state
from gainkeeper.beast.variables import read_variables
from gainkeeper.cli.tables import plural, print_plan, print_progress
from gainkeeper.cli.terminal import as_json_text, print_findings, print_json, say
from gainkeeper.client import Client, RefusedError
from gainkeeper.runs.loading import read_config
from gainkeeper.runs.opening import validate
from gainkeeper.schemas import limits
from gainkeeper.schemas.beast import BeastAnalysis
from gainkeeper.schemas.findings import Finding, RefusalError, conflict, invalid, quote
from gainkeeper.schemas.parsing import decode, parse
from gainkeeper.schemas.runs import Snapshot

_BEFORE_TEXT = b"\xef\xbb\xbf\xfe\xff\x00 \t\r\n"  # Byte-order marks and blanks, UTF-16's too.


class BeastOptions(NamedTuple):
    state: Path | None
    define: list[str] | None
    variables: Path | None
    beast_version: str | None


def check(file: Path, beast: BeastOptions, *, as_json: bool) -> set[str]:
    """Print the verdict, and give the severities in it."""
    try:
        content = _read(file, beast)
        view = validate(read_config(decode(content))) if isinstance(content, bytes) else content
    except RefusalError as refusal:
        if as_json:
            print_json(refusal.problem())
        else:
            print_findings(refusal.findings)
            say(f"{file}: {_tally(refusal.findings)}.", "bold")
        return {"error"}

    if as_json:
        print_json(view)
    else:
        print_plan(view)
        print_findings(view.findings, view)
        release = f" under BEAST {view.beast_version}" if isinstance(view, BeastAnalysis) else ""
        say(f"{file}: {_tally(list(view.findings))}{release}.", "bold")
    return {finding.severity for finding in view.findings}


def import_run(
    client: Client, name: str, file: Path, beast: BeastOptions, *, replace: bool
) -> None:
    content = _read(file, beast)
    if isinstance(content, bytes):
        snapshot, findings = parse(Snapshot, content), []
    elif content.snapshot is None:
        message = "An analysis holds no tuning. Add --state with its state file."
        raise invalid("missing_field", "state", message)
    else:
        snapshot, findings = content.snapshot, content.findings

    revision = _revision(client, name)
    if revision is not None and not replace:
        message = f"The run {quote(name)} exists. Choose another name, or add --replace."
        raise conflict("run_exists", "name", message)
    view = client.put_snapshot(name, snapshot.model_dump(), expected_revision=revision)
    print_progress(view)
    print_findings([*findings, *view.findings], view)
    say(f"Imported {name} at {plural(view.steps, 'proposal')}.", "bold")


def export_run(client: Client, name: str, state: Path | None, output: Path | None) -> None:
    snapshot = client.get_snapshot(name)
    if state is None:
        content = as_json_text(snapshot).encode()
    else:
        content = write_state(state.read_bytes(), Snapshot.model_validate(snapshot))
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        _write_whole(output, content)


def _write_whole(file: Path, content: bytes) -> None:
    """The file may be the only state of a long analysis, so a full disk must not cut it short."""
    if not file.is_file():
        file.write_bytes(content)
        return
    file = file.resolve()
    with TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(content)
        draft.chmod(file.stat().st_mode)
        draft.replace(file)


def _read(file: Path, beast: BeastOptions) -> BeastAnalysis | bytes:
    """XML as an analysis; anything else as it is."""
    with _seekable(file) as stream:
        is_xml = stream.read(4096).lstrip(_BEFORE_TEXT).startswith(b"<")
        stream.seek(0)
        if is_xml:
            return _analyse(stream, beast)
        content = stream.read(limits.BODY_BYTES + 1)
    if len(content) > limits.BODY_BYTES:
        message = f"This is not XML, and JSON may hold at most {limits.BODY_BYTES // 2**20} MiB."
        raise invalid("limit_exceeded", "", f"{message} Check that it is the right file.")
    for option, given in beast._asdict().items():
        if given:
            message = f"--{option.replace('_', '-')} is for BEAST XML, which this is not. Drop it."
            raise invalid("invalid_value", option, message)
    return content


@contextmanager
def _seekable(file: Path) -> Iterator[BinaryIO]:
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        yield stream if stream.seekable() else io.BytesIO(stream.read())


def _analyse(xml: BinaryIO, beast: BeastOptions) -> BeastAnalysis:
    variables = read_variables(beast.variables.read_bytes()) if beast.variables else {}
    for definitions in beast.define or ():
        variables |= read_variables(definitions.encode(errors="replace"))
    state = beast.state.read_bytes() if beast.state else None
    return analyse(xml, state=state, variables=variables, beast_version=beast.beast_version)


def _revision(client: Client, name: str) -> int | None:
    try:
        return client.get_run(name).revision
    except RefusedError as refusal:
        if refusal.code != "run_not_found":
            raise
        return None


def _tally(findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    if counts["error"]:
        return plural(counts["error"], "error")
    return f"no errors, {plural(counts['warning'], 'warning')}"
