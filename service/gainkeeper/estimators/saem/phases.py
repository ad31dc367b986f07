"""Where a statistic's schedule leaves burn-in and exploration behind."""

from bisect import bisect_left
from math import inf

from gainkeeper.gains.sequence import Span, evaluate, spans
from gainkeeper.schemas import limits
from gainkeeper.schemas.gains import ConstantGain, ListedGain, Schedule


def smoothing_start(gain: Schedule) -> float:
    """The first step that averages, with a gain strictly between 0 and 1; infinite if none does.

    A constant phase that ends is exploration, whatever its gain.
    """
    for span in spans(gain):
        explores = isinstance(span.formula, ConstantGain) and span.last != inf
        if not explores and (step := _first_averaging_step(span)) <= span.last:
            return step
    return inf


def _first_averaging_step(span: Span) -> float:
    formula = span.formula
    if isinstance(formula, ListedGain):
        steps = (step for step, gain in enumerate(formula.values, 1) if 0 < gain < 1)
        return span.before + next(steps, inf)
    step = bisect_left(range(limits.COUNT), True, lo=1, key=lambda k: evaluate(formula, k) < 1)
    return span.before + step if step < limits.COUNT else inf
