"""Writing for people. Users' text is shown as text: never as markup, never as an escape code."""

import io
import json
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

from gainkeeper.errors import RefusalError, SetupError, path_text
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import SECTIONS, RunView

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # A Windows pipe cannot take every name.
    return Console(file=stream, markup=False, highlight=False, emoji=False)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
    ids = {path_text((s, i)): key for s in SECTIONS for i, key in enumerate(getattr(view, s, ()))}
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


def _place(finding: Finding, ids: dict[str, str]) -> str:
    """A path such as `operators[3]` means more with the id."""
    key = ids.get(finding.path.partition(".")[0])
    return finding.path if key is None else f"{finding.path} ({key})"


def fail(*messages: str) -> NoReturn:
    for message in messages:
        say(f"error: {message}", stderr=True)
    raise typer.Exit(1)


@contextmanager
def plain_failures() -> Iterator[None]:
    """End with a message and exit code 1 where the user, not the program, has something to fix."""
    try:
        yield
    except BrokenPipeError:  # As after `| head`. Typer ends quietly.
        raise
    except OSError as failure:
        fail(f"{failure.filename}: {failure.strerror}." if failure.filename else str(failure))
    except SetupError as failure:
        fail(*str(failure).splitlines())
    except RefusalError as refusal:
        print_findings(refusal.findings, stderr=True)
        raise typer.Exit(1) from None
