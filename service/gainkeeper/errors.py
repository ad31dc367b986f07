"""Making findings, and the two errors: the caller's, and that of whoever runs the service."""

import reprlib
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import Literal

from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding, Problem, describe


class SetupError(Exception):
    """A setting, a file or a database cannot be used. The message gives the remedy."""


class RefusalError(Exception):
    """A request that cannot be served, and that changed nothing."""

    def __init__(self, status: int, *findings: Finding) -> None:
        super().__init__(status, *findings)
        self.status = status
        self.findings = list(findings[: limits.FINDINGS])

    def __str__(self) -> str:
        return "\n".join(map(describe, self.findings))

    def problem(self) -> Problem:
        return Problem(
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            detail=describe(self.findings[0]),
            findings=self.findings,
        )


def path_text(path: FieldPath) -> str:
    steps = (f"[{s}]" if isinstance(s, int) else f".{s[: limits.NAME_LENGTH]}" for s in path)
    return "".join(steps).removeprefix(".")


def _finding(
    severity: Literal["error", "warning", "info"], code: str, path: FieldPath, message: str
) -> Finding:
    return Finding(
        severity=severity, code=code, path=path_text(path), location=path, message=message
    )


error = partial(_finding, "error")
warning = partial(_finding, "warning")
info = partial(_finding, "info")


def moved(finding: Finding, path: FieldPath) -> Finding:
    return finding.model_copy(update={"path": path_text(path), "location": path})


def invalid(code: str, path: FieldPath, message: str) -> RefusalError:
    return RefusalError(422, error(code, path, message))


def missing_run(name: str, path: FieldPath = ("name",)) -> RefusalError:
    message = f"There is no run named {quote(name)}. Check the name, or create the run."
    return RefusalError(404, error("run_not_found", path, message))


def duplicate_id(key: str, path: FieldPath) -> Finding:
    message = f"The id {quote(key)} is used twice. Give each its own."
    return error("duplicate_id", (*path, "id"), message)


def conflict(code: str, path: FieldPath, message: str) -> RefusalError:
    return RefusalError(409, error(code, path, message))


def unavailable(code: str, message: str) -> RefusalError:
    return RefusalError(503, error(code, (), message))


def refuse_errors(findings: Iterable[Finding], status: int = 422) -> None:
    """Raise a refusal that lists the errors among `findings`, if there are any."""
    errors = list(islice((f for f in findings if f.severity == "error"), limits.FINDINGS))
    if errors:
        raise RefusalError(status, *errors)


_short = reprlib.Repr()
_short.maxstring = 80


def quote(value: object) -> str:
    """Show a user's value in a message, cut short so that no response echoes a body."""
    return _short.repr(value)


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word, or else the first few."""
    # difflib would take seconds over a wide run's long ids. Few requests need this import.
    from rapidfuzz import fuzz, process

    spelling = {name.lower(): name for name in known}
    word = word[: limits.NAME_LENGTH].lower()
    if nearest := process.extractOne(word, list(spelling), scorer=fuzz.ratio, score_cutoff=50):
        return f"Did you mean {quote(spelling[nearest[0]])}?"
    listed = ", ".join(map(quote, islice(spelling.values(), 16)))
    return f"Known here: {listed or 'none'}{', …' if len(spelling) > 16 else ''}."
