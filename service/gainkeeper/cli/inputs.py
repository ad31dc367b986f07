"""The files that `check` or `import` is given."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gainkeeper.checks.files import check_files
from gainkeeper.checks.kinds import KnownFile, identify
from gainkeeper.errors import invalid
from gainkeeper.schemas import limits
from gainkeeper.schemas.beast import BeastAnalysis
from gainkeeper.schemas.checks import CheckOptions


class BeastOptions(NamedTuple):
    state: Path | None
    define: list[str] | None
    variables: Path | None
    beast_version: str | None

    def for_check(self) -> CheckOptions:
        variables = ",".join(self.define or ())
        return CheckOptions(variables=variables, beast_version=self.beast_version or "")


@contextmanager
def opened(paths: Sequence[Path], beast: BeastOptions) -> Iterator[list[KnownFile]]:
    """A file that an option names is taken as that kind, so that a wrong one is refused."""
    with ExitStack() as stack:

        def known(path: Path) -> KnownFile:
            return identify(path.name, stack.enter_context(_seekable(path)))

        files = [known(path) for path in paths]
        if beast.state:
            files.append(known(beast.state)._replace(kind="beast_state"))
        if beast.variables:
            files.append(known(beast.variables)._replace(kind="variables"))
        yield files


def read(file: Path, beast: BeastOptions) -> BeastAnalysis | bytes:
    """For `import`: XML as an analysis, and JSON as it is."""
    with opened([file], beast) as files:
        if files[0].kind == "beast_analysis":
            analysis = check_files(files, beast.for_check())
            assert isinstance(analysis, BeastAnalysis)
            return analysis
        if files[0].kind not in ("snapshot", "configuration"):
            raise files[0].refusal(("file",))
        for option, given in beast._asdict().items():
            if given:
                message = "This option is for BEAST XML, which the file is not. Drop it."
                raise invalid("invalid_value", (option,), message)
        return files[0].read(limits.BODY_BYTES)


@contextmanager
def _seekable(file: Path) -> Iterator[BinaryIO]:
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        yield stream if stream.seekable() else io.BytesIO(stream.read())
