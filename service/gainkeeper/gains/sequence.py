"""The gain at each step of a schedule. Steps count from 1, and again in each phase."""

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple, assert_never

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.gains import (
    ConstantGain,
    Formula,
    ListedGain,
    LogarithmicGain,
    PiecewiseGain,
    PowerGain,
    Schedule,
)


class Span(NamedTuple):
    """A phase that covers the steps in `(before, last]`. An endless one has `last` infinite."""

    formula: Formula
    before: int
    last: float


def spans(gain: Schedule) -> Iterator[Span]:
    """A phase of 0 steps has none."""
    phases = (
        [(phase.gain, phase.steps) for phase in gain.phases]
        if isinstance(gain, PiecewiseGain)
        else [(gain, None)]
    )
    before = 0
    for formula, steps in phases:
        length = len(formula.values) if isinstance(formula, ListedGain) else steps
        if length != 0:
            yield Span(formula, before, inf if length is None else before + length)
        before += length or 0


def last_step(gain: Schedule) -> float:
    """Infinite, unless the schedule ends in a list."""
    *_, tail = spans(gain)
    return tail.last


def span_at(gain: Schedule, step: int) -> Span | None:
    if gain.kind == "power":  # Every report asks, and nearly always about this kind.
        return Span(gain, 0, inf)
    return next((span for span in spans(gain) if step <= span.last), None)


def evaluate(formula: Formula, steps: Any) -> Any:
    """The gain at a step, or at an array of steps, within one phase."""
    match formula:
        case PowerGain():
            # Both are the C library's. The bits of `np.power` would depend on the processor.
            power: Any = pow if isinstance(steps, int) else np.float_power
            gains = formula.scale / power(steps + formula.offset, formula.exponent)
            return gains if formula.cap is None else np.minimum(gains, formula.cap)
        case LogarithmicGain():
            return 1 / np.log(steps + formula.offset)
        case ConstantGain():
            return np.full(np.shape(steps), formula.value)
        case ListedGain() if isinstance(steps, int):
            return formula.values[steps - 1]
        case ListedGain():
            return np.array([formula.values[step - 1] for step in steps.tolist()])
    assert_never(formula)


def gain_at(gain: Schedule, step: int) -> float | None:
    """None past the end of a list."""
    span = span_at(gain, step)
    return None if span is None else float(evaluate(span.formula, step - span.before))


def gains_at(gain: Schedule, steps: NDArray[np.int64]) -> Floats:
    """0 past the end of a list."""
    if isinstance(gain, PowerGain | LogarithmicGain):
        return np.asarray(evaluate(gain, steps))
    gains = np.zeros(len(steps))
    for formula, before, last in spans(gain):
        inside = (steps > before) & (steps <= last)
        gains[inside] = evaluate(formula, steps[inside] - before)
    return gains


def gains_after(gain: Schedule, taken: int, count: int) -> Floats:
    """The gains of the `count` steps that follow the first `taken`."""
    return gains_at(gain, np.arange(taken + 1, taken + count + 1))


def listed_count(gain: object) -> int:
    """What a gain costs to store, in numbers. A phase's fields count for 64."""
    if not isinstance(gain, Schedule):
        return 0
    listed = sum(len(f.values) for f, _, _ in spans(gain) if isinstance(f, ListedGain))
    return listed + (64 * len(gain.phases) if isinstance(gain, PiecewiseGain) else 0)
