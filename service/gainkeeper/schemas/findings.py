"""Findings, and the refusal that carries them to the caller."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from http import HTTPStatus
from itertools import islice
from typing import Literal

from pydantic import Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Answer, is_none


class Finding(Answer):
    """One thing that is wrong, doubtful or worth knowing."""

    severity: Literal["error", "warning", "info"]
    """An error refuses the request. A warning or an info never does."""
    code: str
    """A stable identifier for programs."""
    path: str
    """The field at fault, such as `operators[0].gain_exponent`; empty for the whole request."""
    message: str
    """The value at fault and the remedy."""
    line: int | None = Field(None, exclude_if=is_none)
    """For a BEAST file: the line on which the element at fault begins."""


class Problem(Answer):
    """An RFC 9457 problem document: the body of every 4xx and 5xx answer."""

    type: str = "about:blank"
    """Always `about:blank`: the findings' codes tell problems apart."""
    title: str
    """The HTTP status in words."""
    status: int
    """The HTTP status."""
    detail: str
    """The first finding's path and message."""
    findings: list[Finding]
    """All that is wrong with the request, at most 50."""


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


def error(code: str, path: str, message: str) -> Finding:
    return Finding(severity="error", code=code, path=path, message=message)


def warning(code: str, path: str, message: str) -> Finding:
    return Finding(severity="warning", code=code, path=path, message=message)


def info(code: str, path: str, message: str) -> Finding:
    return Finding(severity="info", code=code, path=path, message=message)


def invalid(code: str, path: str, message: str) -> RefusalError:
    return RefusalError(422, error(code, path, message))


def conflict(code: str, path: str, message: str) -> RefusalError:
    return RefusalError(409, error(code, path, message))


def refuse_errors(findings: Iterable[Finding], status: int = 422) -> None:
    """Raise a refusal that lists the errors among `findings`, if there are any."""
    errors = list(islice((f for f in findings if f.severity == "error"), limits.FINDINGS))
    if errors:
        raise RefusalError(status, *errors)


def describe(finding: Finding) -> str:
    return f"{finding.path}: {finding.message}" if finding.path else finding.message


_short = reprlib.Repr()
_short.maxstring = 80


def quote(value: object) -> str:
    """Show a user's value in a message, cut short so that no answer echoes a body."""
    return _short.repr(value)


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word, or else the first few."""
    spelling = {name.lower(): name for name in known}
    if nearest := get_close_matches(word[: limits.NAME_LENGTH].lower(), spelling, n=1, cutoff=0.5):
        return f"Did you mean {quote(spelling[nearest[0]])}?"
    listed = ", ".join(map(quote, islice(spelling.values(), 16)))
    return f"Known here: {listed or 'none'}{', …' if len(spelling) > 16 else ''}."
