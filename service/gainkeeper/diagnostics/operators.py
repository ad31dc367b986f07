"""Evidence of trouble in the latter half of an operator's history."""

from collections.abc import Iterator, Sequence
from math import exp, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gainkeeper.diagnostics import windows
from gainkeeper.diagnostics.covariances import check_own_covariance
from gainkeeper.diagnostics.windows import Window
from gainkeeper.errors import info, warning
from gainkeeper.gains.sums import total_gain
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.thinning import Point
from gainkeeper.operators import scales
from gainkeeper.operators.stages import RunContext, Stage, is_tunable, proposals_left
from gainkeeper.operators.update import is_at_bound, next_gain_of
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState

_FALSE_ALARMS = 0.01
_OFF_ODDS = 2.0  # For a target of 0.234, outside 0.13–0.38. Efficiency is nearly flat inside.
_OFF_ERRORS = 4.0
_LAGGING_ODDS = 1.25
_DRIFT = log(1.25)
_FEWEST_TUNED = 200
_LARGE_GAIN = 0.1
_LASTING_SPREAD = 0.15
_FADING_SPREAD = 0.45
_WILD_SPREAD = 2.0
_TRAPPED = log(30)
_CLEAR_SURPLUS = 12
"""Acceptances in a row of reports, beyond half of what the target asks for."""


class RunOutlook(NamedTuple):
    """What the run as a whole means for one operator."""

    run: RunContext
    planned_left: int
    """The run's planned steps that are still to come."""
    operators: int
    """How many are examined, each a chance of a false alarm."""


def check_operator(
    operator: OperatorState, points: Sequence[Point], outlook: RunOutlook, path: FieldPath
) -> Iterator[Finding]:
    yield from check_own_covariance(operator, path)
    if operator.value is None or outlook.run.stage is Stage.DELAY or len(points) < 2:
        return
    trace = Window.of(points)
    tuned = np.flatnonzero(trace.gains)
    if len(tuned):
        trace = trace.rows(slice(tuned[0], None))
    late, chance = trace.last(1 / 2), _FALSE_ALARMS / outlook.operators
    if late.length and _is_off_target(operator, late, chance):
        yield _off_target(operator, late, outlook.run, path)
        yield from _check_stuck(operator, late, outlook, path)
    if len(tuned) and (while_tuning := trace.rows(slice(tuned[-1] - tuned[0] + 1))).length:
        late = while_tuning.last(1 / 2)
        # The value of an operator with its own covariance moves whenever the factor does.
        if while_tuning.length >= _FEWEST_TUNED and operator.covariance is None:
            yield from _check_trapped(operator, while_tuning, path)
            yield from _check_drift(operator, late, chance, path)
            yield from _check_swings(operator, late, path)


def _acceptance(window: Window) -> float:
    return int(window.accepted[-1] - window.accepted[0]) / window.length


def _side(window: Window, target: float, odds: float) -> int:
    """1 or −1 if the odds of acceptance are so many times above or below the target's, else 0."""
    acceptance = _acceptance(window)
    seen, wanted = acceptance * (1 - target), target * (1 - acceptance)
    return (seen > odds * wanted) - (wanted > odds * seen)


def _is_off_target(operator: OperatorState, late: Window, chance: float) -> bool:
    target = operator.target_acceptance
    side = _side(late, target, _OFF_ODDS)
    if not side or side != _side(late.last(1 / 4), target, _LAGGING_ODDS):
        return False
    error = _acceptance(late) - target
    blocks = late.blocks()
    rates = np.diff(blocks.accepted) / np.diff(blocks.counts)
    if len(rates) > 2 and abs(error) < windows.critical_t(chance) * rates.std(ddof=1) / sqrt(
        len(rates)
    ):
        return False
    return abs(error) > _OFF_ERRORS * sqrt(target * (1 - target) / late.length)


def _off_target(operator: OperatorState, late: Window, run: RunContext, path: FieldPath) -> Finding:
    evidence = (
        f"Of {late.span('proposals')}, {_acceptance(late):.1%} were accepted, against a target of "
        f"{operator.target_acceptance:.1%}."
    )
    if late.gains[-1]:
        return warning(
            "off_target",
            path,
            f"{evidence} Possible causes: a start far from the right value, a gain that is too "
            "small, a chain still in burn-in, or a target that no value can reach.",
        )
    meant_to_tune = run.auto_optimize and is_tunable(operator)
    return (warning if meant_to_tune else info)(
        "off_target",
        path,
        f"{evidence} The value is not being tuned, and stays at {operator.value:.4g}. Possible "
        "causes: tuning that is off or ended too soon, or a chain that has moved on since.",
    )


def _check_stuck(
    operator: OperatorState, late: Window, outlook: RunOutlook, path: FieldPath
) -> Iterator[Finding]:
    """Whether the gain still to come is too little to reach the target."""
    if next_gain_of(operator, outlook.run) is None:
        return
    acceptance, target = _acceptance(late), operator.target_acceptance
    evidence = f"Acceptance is {acceptance:.1%} against a target of {target:.1%}, and"
    if is_at_bound(operator):
        yield warning(
            "stuck",
            path,
            f"{evidence} the value can go no further than {operator.value:.4g}. Possible causes: a "
            "bound that is too tight, a faulty proposal, or a target that no value can reach.",
        )
    elif isinstance(operator.gain, Schedule):  # A reactive gain grows when it has to.
        planned = round(outlook.planned_left * outlook.run.probability(operator))
        ahead = max(planned, operator.tuning_proposals)
        ahead = min(ahead, proposals_left(operator) or ahead, limits.COUNT)
        travel = abs(acceptance - target) * total_gain(
            operator.gain, operator.tuning_proposals, ahead
        )
        if _is_size(operator, late):
            assert operator.value is not None
            travel = log(1 + travel / operator.value)
        if travel < (needed := _distance(acceptance, target, late.length)):
            yield warning(
                "stuck",
                path,
                f"{evidence} at this rate {ahead:,} more proposals would change the step only "
                f"{exp(travel):.3g}-fold, where a random walk would need at least "
                f"{exp(needed):.3g}-fold. Possible causes: a gain that shrank too fast (exponent "
                "0.6 reaches much further than 1), a start far from the right value, or a chain "
                "that has moved on since the gain was large.",
            )


def _distance(acceptance: float, target: float, proposals: int) -> float:
    """The log change of step that takes a random walk from this acceptance to the target.

    In many dimensions acceptance is 2·Φ(−step/2); in fewer, the step has to change more.
    """
    margin = 0.5 / (proposals + 1)
    now, wanted = (
        NormalDist().inv_cdf(min(max(rate, margin), 1 - max(margin, 1e-12)) / 2)
        for rate in (acceptance, target)
    )
    return abs(log(now / wanted))


def _is_size(operator: OperatorState, window: Window) -> bool:
    """Whether a value that is tuned on the identity scale can be judged by ratios."""
    return operator.scale == "identity" and bool((window.values > 0).all())


def _positions(operator: OperatorState, window: Window) -> Floats:
    code = scales.SCALE_CODES[operator.scale]
    if _is_size(operator, window):
        code = scales.LOG
    positions = [[scales.to_position(code, value)] for value in window.values[:, 0].tolist()]
    return np.clip(positions, -1e100, 1e100)  # Their squares must stay finite.


def _check_trapped(operator: OperatorState, trace: Window, path: FieldPath) -> Iterator[Finding]:
    """Whether the chain once moved well with a far wider value than it has had of late."""
    if operator.scale == "identity":
        return
    positions, half = _positions(operator, trace)[:, 0], len(trace.last(1 / 2).counts)
    wide = positions > np.quantile(positions[-half:], 0.9) + _TRAPPED
    surplus = np.diff(trace.accepted) - np.diff(trace.counts) * operator.target_acceptance / 2
    totals = np.append(0, (surplus * (wide[:-1] & wide[1:])).cumsum())
    gains = totals - np.minimum.accumulate(totals)
    if gains[end := int(gains.argmax())] >= _CLEAR_SURPLUS:
        yield warning(
            "trapped",
            path,
            f"Until proposal {trace.counts[end]:,} the chain moved well with the value "
            f"{trace.values[end, 0]:.3g}, but now it needs {trace.values[-1, 0]:.3g}. Unless its "
            "burn-in ended there, a narrow region holds it, and the draws overstate that region. "
            "Reparametrise, or add an operator of the wider size with `optimize` set to false.",
        )


def _check_drift(
    operator: OperatorState, late: Window, chance: float, path: FieldPath
) -> Iterator[Finding]:
    blocks = late.blocks()
    positions = _positions(operator, blocks)
    moved = float(positions[-1, 0] - positions[0, 0])
    lags = moved * _side(late, operator.target_acceptance, _LAGGING_ODDS) > 0
    if abs(moved) < _DRIFT and not lags:
        return
    effort = np.diff(blocks.counts).astype(np.float64)
    if isinstance(operator.gain, Schedule):
        effort *= np.maximum(blocks.gains[1:] + blocks.gains[:-1], 1e-100)
    rates = np.diff(positions, axis=0) / effort[:, None]
    if windows.one_sidedness(rates, chance)[0] > 1 and rates[-1, 0] * moved > 0:
        yield warning(
            "still_drifting",
            path,
            f"Over {late.span('proposals')} the value moved steadily from {late.values[0, 0]:.4g} "
            f"to {late.values[-1, 0]:.4g}, with acceptance at {_acceptance(late):.1%} against "
            f"{operator.target_acceptance:.1%} and the gain down to {late.gains[-1]:.3g}. A smooth "
            "trace need not have converged. Possible causes: a gain that became too small too "
            "soon, or a chain that is itself still moving.",
        )


def _check_swings(operator: OperatorState, late: Window, path: FieldPath) -> Iterator[Finding]:
    if len(late.counts) < windows.FEWEST_POINTS:
        return
    residuals = windows.detrended(late.counts, _positions(operator, late))
    spread, gain = float(residuals.std()), float(late.gains[-1])
    if spread < _LASTING_SPREAD:
        return
    if isinstance(operator.gain, Schedule):
        lasting = gain >= _LARGE_GAIN or late.gain_holds_up()
        too_wide = lasting or spread > max(_FADING_SPREAD, 3 * sqrt(gain))
    else:  # A reactive gain stays large on purpose, and moves the value by about its root.
        too_wide = spread > min(max(_FADING_SPREAD, 2 * sqrt(late.gains.mean())), _WILD_SPREAD)
    if (turns := windows.swings(residuals[:, 0])) and (
        too_wide or windows.is_cyclic(late.counts, residuals)[0]
    ):
        yield warning(
            "oscillating",
            path,
            f"Over {late.span('proposals')} the value swung up or down at least {turns} times, "
            f"between {late.values.min():.4g} and {late.values.max():.4g}, and the gain is "
            f"{gain:.3g}. Possible causes: a gain that stays too large, a chain that mixes slowly "
            "between regions of different width, or other adaptation that works against this one.",
        )
