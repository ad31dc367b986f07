"""Writing for people. Users' text is shown as text: never as markup, never as an escape code."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import typer
from pydantic_core import to_jsonable_python
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from gainkeeper.schemas.findings import Finding, RefusalError
from gainkeeper.schemas.runs import SECTIONS, RunView

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # A Windows pipe cannot take every name.
    return Console(file=stream, markup=False, highlight=False, emoji=False)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _literal(text: str, style: str = "") -> Text:
    return Text(_printable(text), style)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(_literal(text, style), soft_wrap=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with `>` is aligned right.

    Rich's own tables cut cells to fit the terminal, and are slow on long lists.
    """
    lines = [[column.lstrip(">") for column in columns], *(list(map(_printable, r)) for r in rows)]
    if len(lines) == 1:
        return
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]

    def aligned(cells: list[str]) -> Iterator[str]:
        for column, width, cell in zip(columns, widths, cells, strict=True):
            padding = " " * (width - cell_len(cell))
            yield padding + cell if column[0] == ">" else cell + padding

    heading, *body = ("  ".join(aligned(cells)).rstrip() for cells in lines)
    say(heading, "bold")
    print(*body, "", sep="\n", file=console().file)


def as_json_text(data: object) -> str:
    """ASCII, which no shell's redirection can garble."""
    return json.dumps(to_jsonable_python(data, serialize_as_any=True), indent=2) + "\n"


def print_json(data: object) -> None:
    sys.stdout.write(as_json_text(data))


def print_findings(
    findings: Iterable[Finding], view: RunView | None = None, *, stderr: bool = False
) -> None:
    ids: dict[str, list[str]] = {s: list(getattr(view, s)) for s in SECTIONS} if view else {}
    output = console(stderr=stderr)
    for finding in sorted(findings, key=lambda f: list(_COLOURS).index(f.severity)):
        output.print(
            Text(finding.severity, f"bold {_COLOURS[finding.severity]}"),
            _literal(f"[{finding.code}] {_place(finding, ids)}".rstrip()),
            soft_wrap=True,
        )
        if output.is_terminal:
            output.print(Padding.indent(_literal(finding.message), 2))
        else:  # One line, for grep.
            output.print(_literal(f"  {finding.message}"), soft_wrap=True)


def _place(finding: Finding, ids: dict[str, list[str]]) -> str:
    """A path such as `operators[3]` means more with the id."""
    place = finding.path
    if (part := re.match(r"(\w+)\[(\d+)]", place)) and int(part[2]) < len(ids.get(part[1], ())):
        place += f" ({ids[part[1]][int(part[2])]})"
    return place


def fail(message: str) -> NoReturn:
    say(f"error: {message}", stderr=True)
    raise typer.Exit(1)


@contextmanager
def plain_failures() -> Iterator[None]:
    """End with a message and exit code 1 where the user, not the program, has something to mend."""
    try:
        yield
    except BrokenPipeError:  # As after `| head`. Typer ends quietly.
        raise
    except OSError as failure:
        fail(f"{failure.filename}: {failure.strerror}." if failure.filename else str(failure))
    except RefusalError as refusal:
        print_findings(refusal.findings, stderr=True)
        raise typer.Exit(1) from None
