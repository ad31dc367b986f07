"""Evidence of trouble in the latter half of a statistic's smoothing phase."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import expm1, prod, sqrt

import numpy as np

from gainkeeper.diagnostics import windows
from gainkeeper.diagnostics.windows import Window
from gainkeeper.errors import info, warning
from gainkeeper.estimators.saem.phases import smoothing_start
from gainkeeper.gains.sums import total_gain
from gainkeeper.numerics.arrays import scaled_columns
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point
from gainkeeper.schemas.arrays import shape_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.statistics import StatisticState

_FEWEST_ITERATIONS = 40
_ROUNDING = 1e-9
_DRIFT_CHANCE = 0.002
_FAR = 3.0
_STUCK_SHARE = 0.15
_LARGE_GAIN = 0.2
_LASTING_GAIN = 0.05
_GROWTH = 4.0


def check_statistics(
    statistics: Mapping[str, StatisticState], traces: Mapping[str, Sequence[Point]]
) -> Iterator[Finding]:
    traced = sum(len(points[-1].value) for points in traces.values())
    for key, statistic in statistics.items():
        yield from _check_statistic(statistic, traces[key], traced, ("statistics", key))


def _check_statistic(
    statistic: StatisticState, points: Sequence[Point], traced: int, path: FieldPath
) -> Iterator[Finding]:
    """`traced` counts the numbers examined in the whole run, each a chance of a false alarm."""
    if (size := prod(shape_of(statistic.value))) > KEPT_NUMBERS:
        yield info(
            "partly_examined",
            path,
            f"Only the first {KEPT_NUMBERS} of its {size:,} numbers are traced and examined, up to "
            f"{_subject(statistic, KEPT_NUMBERS - 1)}. To have the rest watched, split it into "
            f"statistics of at most {KEPT_NUMBERS} numbers.",
        )
    if statistic.value is None or points[-1].at - points[0].at < _FEWEST_ITERATIONS:
        return
    trace = Window.of(points)
    if frozen := _frozen(trace, size, path):
        yield frozen
        return
    # Burn-in and exploration are meant to move and to be noisy.
    first = int(np.searchsorted(trace.counts, smoothing_start(statistic.gain) - 1))
    smoothing = trace.rows(slice(first, None))
    if len(smoothing.counts) and smoothing.length >= _FEWEST_ITERATIONS:
        yield from _check_lag(statistic, smoothing.last(1 / 2), traced, path)
        yield from _check_swings(statistic, smoothing, path)


def _subject(statistic: StatisticState, column: int) -> str:
    shape = shape_of(statistic.value)
    index = "".join(f"[{i}]" for i in np.unravel_index(column, shape))
    return f"element {index}" if shape else "the value"


def _frozen(trace: Window, size: int, path: FieldPath) -> Finding | None:
    """A statistic that never went both up and down may be a constant of the data."""
    late = trace.last(1 / 2)
    if len(late.counts) < windows.FEWEST_POINTS or not late.gains[:-1].all():
        return None
    steps = np.diff(scaled_columns(trace.values)[0], axis=0)
    varied = ((steps > _ROUNDING).any(axis=0) & (steps < -_ROUNDING).any(axis=0)).any()
    if not varied or (late.values != late.values[0]).any():
        return None
    subject = "The value" if size <= KEPT_NUMBERS else "The traced part of the value"
    return warning(
        "stuck",
        path,
        f"{subject} once varied, but is the same at every recorded point of "
        f"{late.span('iterations')}, with a gain of {late.gains[-2]:.3g}. Possible causes: a chain "
        "that accepts nothing, a variance that has collapsed, or one observation sent over again.",
    )


def _check_lag(
    statistic: StatisticState, late: Window, traced: int, path: FieldPath
) -> Iterator[Finding]:
    """A block's move over its total gain is the mean by which observations exceeded the value."""
    blocks = late.blocks()
    ends = blocks.counts.tolist()
    efforts = np.array([total_gain(statistic.gain, a, b - a) for a, b in pairwise(ends)])
    if efforts.min() < 1e-100:
        return
    values, sizes = scaled_columns(blocks.values)
    lags = np.diff(values, axis=0) / efforts[:, None]
    # Under a gain of 1/k the value's own error is as large as that of the mean lag.
    strength = windows.one_sidedness(lags, _DRIFT_CHANCE / traced) / sqrt(2)
    strength[np.abs(lags.mean(axis=0)) < _ROUNDING] = 0
    column = int(strength.argmax())
    if strength[column] <= 1:
        return

    subject, span = _subject(statistic, column), late.span("iterations")
    lag, size = float(lags[:, column].mean()), float(sizes[column])
    scatter = float(lags[:, column].std(ddof=1)) * sqrt(late.length / len(lags))
    gap = f"{abs(lag) * size:.3g} {'above' if lag > 0 else 'below'}"
    yield warning(
        "still_drifting",
        path,
        f"Over {span} {subject} moved steadily from {late.values[0, column]:.6g} to "
        f"{late.values[-1, column]:.6g}, with observations on average {gap} it. A smooth trace "
        "need not have settled. Possible causes: a gain that became too small too soon, too short "
        "an exploration, or a chain that mixes slowly or has stopped moving.",
    )
    if abs(lag) > _FAR * scatter:
        yield warning(
            "off_target",
            path,
            f"Over {span} the observations lay {gap} {subject}, far outside their own scatter of "
            f"about {scatter * size:.3g}. Possible causes: weight left on the start or on early "
            "iterations, or a simulation that has since moved to another region.",
        )
    closed = -expm1(-total_gain(statistic.gain, statistic.count, statistic.count))
    if 0 < closed < _STUCK_SHARE:
        yield warning(
            "stuck",
            path,
            f"The observations lie {gap} {subject}, and {statistic.count:,} more iterations would "
            f"close only {closed:.1%} of that gap. Possible causes: a gain with too small a "
            "`scale` or too large an `offset`, or a start far from the observations.",
        )


def _check_swings(
    statistic: StatisticState, smoothing: Window, path: FieldPath
) -> Iterator[Finding]:
    late = smoothing.last(1 / 2)
    if len(late.counts) < windows.FEWEST_POINTS:
        return
    values, _ = scaled_columns(smoothing.values)
    residuals = windows.detrended(late.counts, values[-len(late.counts) :])
    spreads, gain = residuals.std(axis=0), float(late.gains[-2])
    # Polyak–Ruppert averaging is meant to go with a gain that stays large.
    noisy = statistic.averaged_value is None and gain >= (
        _LASTING_GAIN if late.rows(slice(-1)).gain_holds_up() else _LARGE_GAIN
    )
    earlier = values[-len(smoothing.last(7 / 8).counts) : -len(late.counts)]
    growing = (
        spreads > _GROWTH * earlier.std(axis=0) if len(earlier) >= windows.FEWEST_POINTS else False
    )
    suspects = (spreads > _ROUNDING) & (noisy | growing | windows.is_cyclic(late.counts, residuals))
    for column in np.flatnonzero(suspects).tolist():
        if turns := windows.swings(residuals[:, column]):
            trace = late.values[:, column]
            yield warning(
                "oscillating",
                path,
                f"Over {late.span('iterations')} {_subject(statistic, column)} swung up or down at "
                f"least {turns} times, between {trace.min():.6g} and {trace.max():.6g}, and the "
                f"gain is {gain:.3g}. Possible causes: a gain that stays too large, a chain that "
                "mixes slowly, poorly scaled parameters, or an unstable M-step.",
            )
            return
