"""The phases of a statistic's schedule, and the warnings about them when a run is loaded."""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf, log

from gainkeeper.errors import warning
from gainkeeper.gains.analysis import check_offset
from gainkeeper.gains.checks import check_settles, first_positive_gain
from gainkeeper.gains.sequence import Span, evaluate, gain_at, last_step, spans
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import (
    ConstantGain,
    Formula,
    ListedGain,
    PiecewiseGain,
    PowerGain,
    Schedule,
)
from gainkeeper.schemas.statistics import StatisticState

FEWEST_SMOOTHED = 40
"""Fewer iterations leave at least 16% of one observation's noise, and cannot show a drift."""

_FEWEST_EXPLORED = 20
_SLOW_EM = 0.9
"""The share of its error that an iteration keeps when much information is missing."""
_LARGEST_RISE = 1.25
_LARGEST_FALL = 2.0  # 1, 1/2, 1/3, … begins with such a fall.


def check_schedule(
    statistic: StatisticState, planned: int | None, path: FieldPath
) -> Iterator[Finding]:
    """`planned` is the number of iterations in all, if it is known."""
    gain, gain_path = statistic.gain, (*path, "gain")
    listed = last_step(gain)
    end = min(planned or inf, listed)
    yield from check_settles(gain, gain_path)
    if statistic.count == 0:
        yield from _check_burn_in(gain, gain_path)
        yield from _check_exploration(gain, gain_path)
    yield from _check_jumps(gain, statistic.count, end, gain_path)
    yield from _check_smoothing(gain, end, gain_path)
    if planned:
        yield from check_offset(gain, planned, gain_path)
    if planned and listed < planned:
        yield warning(
            "gains_run_out",
            gain_path,
            f"The gains end at iteration {listed:,}, but {planned:,} are planned. "
            "Any later observation will be refused. List more gains, or end on a formula.",
        )
    if statistic.average_from is not None and statistic.average_from > end:
        yield warning(
            "no_averaging",
            (*path, "average_from"),
            f"Averaging would start at iteration {statistic.average_from:,}, but the run ends at "
            f"{end:,}. Start it earlier, or run longer.",
        )


def _check_burn_in(gain: Schedule, path: FieldPath) -> Iterator[Finding]:
    first = first_positive_gain(gain)
    if gain_at(gain, 1) == 0 and first is not None and first < 1:
        yield warning(
            "phase_jump",
            path,
            f"After the burn-in the gain jumps from 0 to {first:.4g}, not to 1, so the start keeps "
            f"{1 - first:.1%} of the weight, and then fades only as the gains add up. "
            "Unless the start is a good estimate, follow the burn-in with a gain of 1.",
        )


def _check_exploration(gain: Schedule, path: FieldPath) -> Iterator[Finding]:
    if (steps := exploration_steps(gain)) is not None and steps < _FEWEST_EXPLORED:
        yield warning(
            "short_exploration",
            path,
            f"Exploration ends after {steps} of the iterations. By then a slow EM has covered only "
            f"{1 - _SLOW_EM**steps:.0%} of its way, and smoothing adds little to that. Unless the "
            "start is a good estimate, explore for 100 iterations or more.",
        )


def _check_jumps(gain: Schedule, taken: int, end: float, path: FieldPath) -> Iterator[Finding]:
    """A phase of zeros is a pause: the gains on its two sides are compared."""
    earlier = 0.0
    phases = gain.phases if isinstance(gain, PiecewiseGain) else []
    places = (index for index, phase in enumerate(phases) if phase.steps != 0)
    for index, (formula, before, last) in zip(places, spans(gain), strict=False):
        first = float(evaluate(formula, 1))
        jumps = earlier and first and not 1 / _LARGEST_FALL <= first / earlier <= _LARGEST_RISE
        if jumps and taken <= before < end:
            effect = (
                "rise lets noise back in and discards what was averaged"
                if first > earlier
                else "fall leaves the statistic leaning on its last noisy value"
            )
            yield warning(
                "phase_jump",
                (*path, "phases", index),
                f"At iteration {before + 1:,} the gain jumps from {earlier:.4g} to {first:.4g}. "
                f"Such a {effect}. Each phase counts its steps from 1. "
                f"{_how_to_join(formula, earlier)}",
            )
        if last != inf:
            earlier = gain_at(gain, int(last)) or earlier


def _how_to_join(formula: Formula, gain: float) -> str:
    if isinstance(formula, PowerGain) and gain <= min(formula.scale, formula.cap or inf):
        ratio = formula.scale / gain
        if log(ratio) / formula.exponent < log(limits.COUNT):
            offset = ratio ** (1 / formula.exponent) - 1
            return f"To join the two, set this phase's `offset` to {offset:.4g}."
    return f"To join the two, begin this phase near {gain:.4g}."


def _check_smoothing(gain: Schedule, end: float, path: FieldPath) -> Iterator[Finding]:
    start = smoothing_start(gain)
    if start == inf:
        problem, remedy = "Smoothing never starts", "End on a phase whose gain decreases."
    elif start > end:
        problem = f"Smoothing would start at iteration {start:,}, but the run ends at {end:,}"
        remedy = "Shorten the phases before it, or run longer."
    else:
        if exploration_steps(gain) and (steps := end - start + 2) < FEWEST_SMOOTHED:
            yield warning(
                "short_smoothing",
                path,
                f"Smoothing averages only {steps} iterations, so the final value keeps at least "
                f"{steps**-0.5:.0%} of the noise of one observation. Smooth for 100 or more.",
            )
        return
    message = f"{problem}, so the final value keeps the noise of its last observations. {remedy}"
    yield warning("no_smoothing", path, message)


def exploration_steps(gain: Schedule) -> int | None:
    """The steps of a constant gain above 0 before smoothing; None without a phase of that kind."""
    start, phases = smoothing_start(gain), gain.phases if isinstance(gain, PiecewiseGain) else []
    before, steps = 0, None
    for phase in phases[:-1]:
        if before < start and isinstance(phase.gain, ConstantGain) and phase.gain.value:
            steps = (steps or 0) + (phase.steps or 0)
        before += phase.steps or 0
    return steps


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
