"""Tuning scales and bounds. A larger position always means bolder proposals.

These functions also run compiled, so they take plain numbers.
"""

from math import exp, log
from typing import NamedTuple

from gainkeeper.operators.types import type_named
from gainkeeper.schemas import limits
from gainkeeper.schemas.operators import OperatorState, Scale

LOG, LOGIT, IDENTITY = range(3)
SCALE_CODES: dict[Scale, int] = {"log": LOG, "logit": LOGIT, "identity": IDENTITY}

_RUNAWAY = 1e10
_LARGEST_EXPONENT = 700.0


class Domain(NamedTuple):
    """Where an operator's value may go."""

    scale: int
    lower: float
    upper: float
    stays_positive: bool


def domain_of(operator: OperatorState) -> Domain:
    assert operator.lower is not None and operator.upper is not None
    positive = operator.scale == "identity" and type_named(operator.type).stays_positive
    return Domain(SCALE_CODES[operator.scale], operator.lower, operator.upper, positive)


def to_position(scale: int, value: float) -> float:
    if scale == LOG:
        return log(value)
    if scale == LOGIT:
        return log(1 / value - 1)
    return value


def to_value(scale: int, position: float) -> float:
    if scale == IDENTITY:
        return position
    odds = exp(min(position, _LARGEST_EXPONENT))
    return odds if scale == LOG else 1 / (odds + 1)


def clamp(domain: Domain, value: float) -> float:
    return min(max(value, domain.lower), domain.upper)


def move(domain: Domain, value: float, step: float) -> float:
    """Take a step on the tuning scale, within the bounds."""
    if step == 0:
        return value
    moved = to_value(domain.scale, to_position(domain.scale, value) + step)
    if domain.stays_positive and moved <= 0:
        return value
    return clamp(domain, moved)


def at_most_halving(domain: Domain, value: float, step: float) -> float:
    """BEAST drops a step past 0. Where steps are large, all would be dropped."""
    return max(step, -value / 2) if domain.stays_positive else step


def lies_on(scale: Scale, value: float) -> bool:
    """Whether a step can move the value."""
    if scale == "identity":
        return True
    return value >= limits.SMALLEST_VALUE and (scale == "log" or value < 1)


def runaway_bounds(scale: Scale, start: float) -> tuple[float, float]:
    """Bounds that stop an operator which can never reach its target, before arithmetic fails."""
    if scale == "log":
        return (
            max(start / _RUNAWAY, limits.SMALLEST_VALUE),
            min(start * _RUNAWAY, limits.LARGEST_VALUE),
        )
    if scale == "logit":
        return min(start, 1 / (1 + _RUNAWAY)), max(start, _RUNAWAY / (1 + _RUNAWAY))
    return start - _RUNAWAY, start + _RUNAWAY
