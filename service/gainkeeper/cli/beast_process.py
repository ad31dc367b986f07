"""From a BEAST command line to a running BEAST, for `beast run` and `beast tune`."""

import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

from gainkeeper.beast import installation
from gainkeeper.beast.repairs import Release
from gainkeeper.beast.source import Source
from gainkeeper.beast.tuned import Change, beyond_repair, tuned_analysis
from gainkeeper.beast.variables import read_variables
from gainkeeper.checks.kinds import identify
from gainkeeper.cli.terminal import say
from gainkeeper.errors import SetupError
from gainkeeper.schemas import limits
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.server import private

EXPLAINED = 3
"""The exit code of our BEAST package once it has printed why it fails."""


class CommandLine(NamedTuple):
    file: Path
    options: list[str]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "CommandLine":
        options = list(arguments)
        file = options.pop(-1 if options[0].startswith("-") else 0) if options else "-"
        if file.startswith("-"):
            raise SetupError("Give the analysis's XML file, before or after BEAST's options.")
        for option in options:
            if option in ("-window", "-options", "-help", "-version", "-beagle_info"):
                raise SetupError(f"{option} does not run an analysis. Give it to BEAST itself.")
        return cls(Path(file), options)

    def values(self, option: str) -> list[str]:
        return [value for name, value in pairwise(self.options) if name == option]

    def variables(self) -> dict[str, str]:
        return read_definitions(self.values("-D"), list(map(Path, self.values("-DF"))))

    def find_beast(self, named: Path | None) -> installation.Installation:
        return installation.find(named, next(map(Path, self.values("-packagedir")), None))


def read_definitions(listed: Sequence[str], files: Sequence[Path]) -> dict[str, str]:
    """As in BEAST, a file's value wins over one from -D."""
    contents = [text.encode(errors="replace") for text in listed] + [f.read_bytes() for f in files]
    return {name: text for content in contents for name, text in read_variables(content).items()}


def repaired_source(file: Path, variables: Mapping[str, str], release: Release) -> Source:
    with file.open("rb") as stream:
        known = identify(file.name, stream)
        if known.kind != "beast_analysis":
            raise known.refusal(("xml",))
        content = known.read(limits.UPLOAD_BYTES)
    source, repairs = Source(content, variables).repaired(release)
    for repair in repairs:
        name = repair.operator.key
        say(f"{name} is not exact. {repair.problem} Repair applied: {repair.remedy}", stderr=True)
    return source


def tuned_source(source: Source, run: Snapshot) -> tuple[bytes, list[Change]]:
    for operator in beyond_repair(source):
        say(
            f"{operator.key} is not exact in stock BEAST once its steps can exceed the height "
            "of the tip's parent. No attribute repairs that, but `gainkeeper beast run` does.",
            stderr=True,
        )
    return tuned_analysis(source, run)


@contextmanager
def started(
    command: Sequence[str], variables: Mapping[str, str], output: IO[bytes] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """BEAST ends with the block, which a scheduler's SIGTERM ends as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    environment = installation.environment() | dict(variables)
    with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as beast:
        try:
            yield beast
        finally:
            beast.terminate()


@contextmanager
def started_privately(
    command: Sequence[str], folder: Path, output: IO[bytes] | None = None
) -> Iterator[tuple["subprocess.Popen[bytes]", private.Endpoint]]:
    """With a service of its own, which loads while Java does."""
    with private.endpoint() as endpoint:
        variables = {"GAINKEEPER_URL": endpoint.url, "GAINKEEPER_TOKEN": endpoint.token}
        with started(command, variables, output) as beast, private.serving(endpoint, folder):
            try:
                import_module("scipy.optimize")  # Or the chain waits for it, at the first update.
                yield beast, endpoint
            finally:
                beast.terminate()  # Before it misses the service.
