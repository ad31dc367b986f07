"""`gainkeeper beast run`: BEAST as usual, on a copy of the analysis that the service tunes."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from gainkeeper.beast.live import live_analysis
from gainkeeper.cli.beast_process import (
    EXPLAINED,
    CommandLine,
    repaired_source,
    started,
    started_privately,
)
from gainkeeper.cli.terminal import fail
from gainkeeper.errors import quote


def run_analysis(
    arguments: Sequence[str],
    beast: Path | None,
    url: str | None,
    name: str | None,
    *,
    tune_weights: bool,
) -> None:
    line = CommandLine.parse(arguments)
    installed = line.find_beast(beast)
    source = repaired_source(line.file, line.variables(), installed.release)
    written = source.document.values(source.selection.schedule)
    url, name = url or written.get("url"), name or written.get("run")
    analysis = live_analysis(source, {"tuneWeights": str(tune_weights), "run": name, "url": url})
    if url:
        _prepare_service(url, name, line.options)

    with TemporaryDirectory(prefix="gainkeeper-") as folder:
        # Under the same name, since BEAST names its state file and `$(filebase)` after it.
        copy = Path(folder, line.file.name.removesuffix(".gz"))
        copy.write_bytes(analysis)
        command = [*installed.command(), *line.options, *_as_if_in_place(line), str(copy)]
        if url:
            with started(command, {}) as process:
                code = process.wait()
        else:
            with started_privately(command, Path(folder)) as (process, _):
                code = process.wait()
    if code == EXPLAINED:
        raise typer.Exit(1)
    if code:
        cause = f"was ended by signal {-code}" if code < 0 else "failed, for the reason given above"
        fail(f"BEAST {cause}. If it has saved its state, -resume continues from there.")


def _as_if_in_place(line: CommandLine) -> list[str]:
    if "-working" in line.options and "-prefix" not in line.options:
        return ["-prefix", f"{line.file.absolute().parent}{os.sep}"]
    return []


def _prepare_service(url: str, name: str | None, options: Sequence[str]) -> None:
    """Whatever may fail does so here, before BEAST overwrites a log."""
    from gainkeeper.cli.connection import connected, revision_of

    with connected(url) as client:
        exists = revision_of(client, name or "-") is not None  # It also tries the token.
        if name and exists and "-resume" not in options and "-validate" not in options:
            if "-overwrite" not in options:
                fail(f"The run {quote(name)} exists. Add -resume or -overwrite, or change --name.")
            client.delete_run(name)
