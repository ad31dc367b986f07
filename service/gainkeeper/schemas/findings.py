"""Findings, and the problem document that lists those of a refused request."""

from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from gainkeeper.schemas.base import ResponseModel, is_none

FieldPath = tuple[str | int, ...]
"""Such as `("operators", 0, "gain")`."""


class Finding(ResponseModel):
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
    operators: list[str] | None = Field(None, exclude_if=is_none)
    """For a BEAST file: the operators that it is about, of which `message` may name only some."""
    location: SkipJsonSchema[FieldPath] = Field((), exclude=True, repr=False)
    """`path` in parts. It is neither sent nor stored."""


class Problem(ResponseModel):
    """An RFC 9457 problem document: the body of every 4xx and 5xx response."""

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


def describe(finding: Finding) -> str:
    return f"{finding.path}: {finding.message}" if finding.path else finding.message
