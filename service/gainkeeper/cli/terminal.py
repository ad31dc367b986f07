"""Writing for people. Users' text is shown as text: never as markup, never as an escape code."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer
from pydantic import AnyHttpUrl, ValidationError
from pydantic_core import to_jsonable_python
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from gainkeeper.client import Client, GainkeeperError, RefusedError, UnavailableError
from gainkeeper.schemas.findings import Finding, RefusalError, invalid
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


def connect(url: str) -> Client:
    """A person at a terminal would rather hear of an outage than wait it out."""
    try:
        url = str(AnyHttpUrl(url))
    except ValidationError:
        message = "This is not a URL. Give one such as http://127.0.0.1:8000."
        raise invalid("invalid_value", "--url", message) from None
    if not re.fullmatch(r"\s*[!-~]*\s*", os.environ.get("GAINKEEPER_TOKEN", "")):
        message = "A token is one word of ASCII text. Copy it again."
        raise invalid("invalid_value", "GAINKEEPER_TOKEN", message)
    return Client(url, retry_for=0)


@contextmanager
def plain_failures() -> Iterator[None]:
    """End with a message and exit code 1 where the user, not the program, has something to mend."""
    try:
        yield
    except BrokenPipeError:  # As after `| head`. Typer ends quietly.
        raise
    except (RefusalError, GainkeeperError, OSError) as failure:
        _explain(failure)
        raise typer.Exit(1) from None


def _explain(failure: Exception) -> None:
    match failure:
        case RefusedError(status=401):
            message = "The service needs one of its tokens. Set GAINKEEPER_TOKEN to it."
        case RefusalError() | RefusedError():
            return print_findings(failure.findings, stderr=True)
        case UnavailableError():
            reason = str(failure).rstrip(".")
            message = f"{reason}. Start it with `gainkeeper serve`, or give its address by --url."
        case OSError(filename=str()):
            message = f"{failure.filename}: {failure.strerror}."
        case _:
            message = str(failure)
    return say(f"error: {message}", stderr=True)
