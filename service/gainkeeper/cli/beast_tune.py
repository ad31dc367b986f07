"""`gainkeeper beast tune`: a pilot, and then the user's analysis with what the pilot learned."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from tempfile import TemporaryDirectory

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from gainkeeper.beast.installation import Installation
from gainkeeper.beast.live import as_pilot, live_analysis
from gainkeeper.beast.source import Source
from gainkeeper.beast.tuned import Change
from gainkeeper.cli.beast_process import (
    CommandLine,
    repaired_source,
    started_privately,
    tuned_source,
)
from gainkeeper.cli.terminal import console, fail, print_findings, print_table, say
from gainkeeper.client import Client, RefusedError
from gainkeeper.errors import SetupError
from gainkeeper.files import atomic_write
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.schemas.weights import WeightsView
from gainkeeper.weights.views import warnings

_RUN = "pilot"
_ENOUGH_ROUNDS = 6
"""Five moves leave under 1% of the first weights."""
_ENOUGH_ESS = 50
_SHORTEST_LIMIT, _LONGEST_LIMIT = 500_000, 2**31 - 1
_ABOUT_OUTPUT = ("-resume", "-overwrite", "-working", "-prefix", "-statefile", "-validate")
_POLL_SECONDS = 0.5


def tune_analysis(
    arguments: Sequence[str], beast: Path | None, output: Path, max_steps: int | None
) -> None:
    line = CommandLine.parse(arguments)
    if refused := [option for option in line.options if option in _ABOUT_OUTPUT]:
        raise SetupError(f"A pilot is a new run and keeps no logs. Leave out {refused[0]}.")
    if (
        output.is_dir()
        or not output.parent.is_dir()
        or (output.exists() and output.samefile(line.file))
    ):
        raise SetupError(f"Cannot write {output}. Name a new file, in a folder that exists.")
    installed = line.find_beast(beast)
    source = repaired_source(line.file, line.variables(), installed.release)
    planned = source.document.whole(source.selection.chain, "chainLength") or 0
    limit = max_steps or min(max(planned // 4, _SHORTEST_LIMIT), _LONGEST_LIMIT)

    began = time.monotonic()
    run, knows_enough = _pilot(line, installed, source, limit)
    content, changes = tuned_source(source, run)
    with atomic_write(output, mode=line.file.stat().st_mode | 0o200) as draft:
        draft.write_bytes(content)
    _print_changes(source, changes)
    print_findings(warnings(run.weights))
    steps = run.weights.steps if run.weights else limit
    say(
        f"Wrote {output} after a pilot of {steps:,} steps, in {time.monotonic() - began:.0f} s.",
        "bold",
    )
    if run.weights and (gain := run.weights.speedup):
        say(f"From the weights alone, expect about {gain:.1f} times the smallest ESS per hour.")
    if run.weights and not knows_enough:
        say("The pilot reached its limit before it knew enough. To gain more, raise --max-steps.")


def _pilot(
    line: CommandLine, installed: Installation, source: Source, limit: int
) -> tuple[Snapshot, bool]:
    with TemporaryDirectory(prefix="gainkeeper-") as name:
        folder = Path(name)
        copy, printed = folder / "pilot.xml", folder / "printed.txt"
        settings = {"run": _RUN, "tuneWeights": "true", "url": None}
        copy.write_bytes(live_analysis(source, settings, as_pilot(source, limit, folder)))
        own = ["-overwrite", "-statefile", str(folder / "pilot.state"), str(copy)]
        command = [*installed.command(), *line.options, *own]
        with (
            printed.open("wb") as output,
            started_privately(command, folder, output) as (process, endpoint),
            Client(endpoint.url, token=endpoint.token) as client,
        ):
            knows_enough = _follow(process, client, limit)
            if process.poll():
                last_lines = printed.read_text(errors="replace").splitlines()[-25:]
                for text in last_lines:
                    say(text.expandtabs(), stderr=True)
                fail("BEAST failed in the pilot, for the reason given above.")
            return Snapshot.model_validate(client.get_snapshot(_RUN)), knows_enough


def _follow(process: "Popen[bytes]", client: Client, limit: int) -> bool:
    """Until BEAST ends, or enough is known."""
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        task, known = progress.add_task("Pilot", total=1), 0.0
        while known < 1 and process.poll() is None:
            with suppress(TimeoutExpired):
                process.wait(_POLL_SECONDS)
            try:
                view = client.get_run(_RUN)
            except RefusedError:
                continue  # BEAST is still reading the analysis.
            steps = sum(o.proposals for o in view.operators.values() if o.weight)
            known = _knowledge(view.weights) if view.weights else 0
            description = f"Pilot, {steps:,} steps"
            progress.update(task, completed=max(known, steps / limit), description=description)
    return known >= 1


def _knowledge(weights: WeightsView) -> float:
    """From 0 to 1, which is enough."""
    sizes = [q.ess for q in weights.quantities.values() if q.ess and not q.guard]
    return min(2.0 ** (weights.round - _ENOUGH_ROUNDS), min(sizes, default=0) / _ENOUGH_ESS, 1)


def _print_changes(source: Source, changes: Sequence[Change]) -> None:
    def row(change: Change) -> list[str]:
        old, new = source.document.values(change.operator.element), dict(change.attributes)
        weight = new.pop("weight", "")
        others = (f"{name} {old.get(name, 'default')} -> {value}" for name, value in new.items())
        return [change.operator.key, old.get("weight", ""), weight, ", ".join(others)]

    print_table(["Operator", ">Weight", ">Tuned", "Other changes"], map(row, changes))
