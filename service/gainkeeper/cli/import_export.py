"""Moving a run between the service and a file."""

import sys
from pathlib import Path

from gainkeeper.cli.connection import revision_of
from gainkeeper.cli.inputs import BeastOptions, read
from gainkeeper.cli.tables import print_progress
from gainkeeper.cli.terminal import as_json_text, plural, print_findings, say
from gainkeeper.client import Client
from gainkeeper.errors import conflict, invalid, quote
from gainkeeper.files import atomic_write
from gainkeeper.schemas import limits
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.validation import decode, validate


def import_run(
    client: Client, name: str, file: Path, beast: BeastOptions, *, replace: bool
) -> None:
    content = read(file, beast)
    if isinstance(content, bytes):
        snapshot, findings = _snapshot(content), []
    elif content.snapshot is None:
        message = "An analysis holds no tuning. Add --state with its state file."
        raise invalid("missing_field", ("state",), message)
    else:
        snapshot, findings = content.snapshot, content.findings

    revision = revision_of(client, name)
    if revision is not None and not replace:
        message = f"The run {quote(name)} exists. Choose another name, or add --replace."
        raise conflict("run_exists", ("name",), message)
    view = client.put_snapshot(
        name, snapshot.model_dump(), expected_revision=revision, replace=replace
    )
    print_progress(view)
    print_findings([*findings, *view.findings], view)
    say(f"Imported {name} at {plural(view.steps, 'proposal')}.", "bold")


def export_run(
    client: Client, name: str, xml: Path | None, beast: BeastOptions, output: Path | None
) -> None:
    is_saved = name.endswith(".gainkeeper.json")
    snapshot = decode(Path(name).read_bytes()) if is_saved else client.get_snapshot(name)
    if xml:
        from gainkeeper.cli.beast_process import read_definitions, repaired_source, tuned_source

        values = read_definitions(beast.define or [], [beast.variables] if beast.variables else [])
        content, _ = tuned_source(
            repaired_source(xml, values, (2, 7)), validate(Snapshot, snapshot)
        )
    elif beast.state:
        from gainkeeper.beast.state import write_state

        content = write_state(beast.state.read_bytes(), validate(Snapshot, snapshot))
    else:
        content = as_json_text(snapshot).encode()
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        _write_whole(output, content)


def _write_whole(file: Path, content: bytes) -> None:
    """The file may be the only state of a long analysis, so a full disk must not cut it short."""
    if not file.is_file():
        file.write_bytes(content)
        return
    with atomic_write(file.resolve(), mode=file.stat().st_mode) as draft:
        draft.write_bytes(content)


def _snapshot(content: bytes) -> Snapshot:
    document = decode(content, limits.SNAPSHOT_ALLOWANCE)
    if isinstance(document, dict) and "format" not in document:
        message = (
            "This is not a snapshot, such as `gainkeeper export` writes. "
            "A configuration opens a run through the client or `PUT /v1/runs/{name}`."
        )
        raise invalid("missing_field", ("format",), message)
    return validate(Snapshot, document)
