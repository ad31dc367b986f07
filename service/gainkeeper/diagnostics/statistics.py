"""Evidence of trouble in a live run's statistics."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import expm1, prod

import numpy as np

from gainkeeper.diagnostics import windows
from gainkeeper.diagnostics.saem import SaemTrace
from gainkeeper.diagnostics.windows import Window
from gainkeeper.errors import info, quote, warning
from gainkeeper.estimators.saem.phases import FEWEST_SMOOTHED, exploration_steps, smoothing_start
from gainkeeper.gains.sums import total_gain
from gainkeeper.numerics.arrays import scaled_columns
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point
from gainkeeper.schemas.arrays import shape_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.statistics import StatisticState

_ROUNDING = 1e-9
_FAR = 3.0
_STUCK_SHARE = 0.15
_LARGE_GAIN = 0.2
_LASTING_GAIN = 0.05


def check_statistics(
    statistics: Mapping[str, StatisticState], traces: Mapping[str, Sequence[Point]]
) -> Iterator[Finding]:
    numbers = sum(len(points[-1].value) for points in traces.values())
    for key, statistic in statistics.items():
        yield from _check_statistic(statistic, traces[key], numbers, ("statistics", key))


def _check_statistic(
    statistic: StatisticState, points: Sequence[Point], numbers: int, path: FieldPath
) -> Iterator[Finding]:
    """Every point has an array's first numbers, and some points have all of them."""
    if statistic.value is None or points[-1].at - points[0].at < FEWEST_SMOOTHED:
        return
    size = prod(shape_of(statistic.value))
    complete = [point for point in points if len(point.value) == size]
    traces = [complete]
    if size > KEPT_NUMBERS:
        traces.append([point._replace(value=point.value[:KEPT_NUMBERS]) for point in points])
    if len(complete) < min(len(points), windows.FEWEST_POINTS):
        yield info(
            "partly_examined",
            path,
            f"Only the first {KEPT_NUMBERS} of its {size:,} numbers have a history that is long "
            "enough. The rest will be examined as the run continues.",
        )
    found: dict[str, Finding] = {}
    for trace in traces:
        for finding in _check_trace(statistic, Window.of(trace), numbers, path):
            found.setdefault(finding.code, finding)
    yield from found.values()


def _check_trace(
    statistic: StatisticState, whole: Window, numbers: int, path: FieldPath
) -> Iterator[Finding]:
    if frozen := _frozen(whole, prod(shape_of(statistic.value)), path):
        yield frozen
        return
    explored = smoothing_start(statistic.gain) - 1
    join = int(np.searchsorted(whole.counts, explored))
    exploration, smoothing = whole.rows(slice(join + 1)), whole.rows(slice(join, None))
    if not len(smoothing.counts) or smoothing.length < FEWEST_SMOOTHED:
        return
    name_of = partial(_name_of, statistic)
    trace = SaemTrace(
        exploration, smoothing, statistic.gain, name_of, tests=numbers, resolution=_ROUNDING
    )
    yield from _check_lag(statistic, trace, path)
    yield from _check_swings(statistic, trace, path)
    if join and exploration_steps(statistic.gain) and (sign := trace.exploration_too_short()):
        causes = "Possible causes: a start far from the estimate, or a chain that mixes slowly."
        yield warning(sign.code, path, f"{sign.evidence} {causes} Explore for longer.")


def _name_of(statistic: StatisticState, column: int) -> str:
    if statistic.names:
        return quote(statistic.names[column])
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
    subject = "The value" if size == trace.values.shape[1] else "The first part of the value"
    return warning(
        "stuck",
        path,
        f"{subject} once varied, but is the same at every recorded point of "
        f"{late.span('iterations')}, with a gain of {late.gains[-2]:.3g}. Possible causes: a chain "
        "that accepts nothing, a variance that has collapsed, or one observation sent over again.",
    )


def _check_lag(statistic: StatisticState, trace: SaemTrace, path: FieldPath) -> Iterator[Finding]:
    if not (sign := trace.still_drifting()):
        return
    yield warning(
        sign.code,
        path,
        f"{sign.evidence} A smooth trace need not have converged. Possible causes: a gain that "
        "became too small too soon, too short an exploration, or a chain that mixes slowly or has "
        "stopped moving.",
    )
    column = sign.columns[0]
    lag, scatter = float(trace.lag.mean[column]), float(trace.lag.scatter[column])
    gap = f"{abs(lag):.3g} {'above' if lag > 0 else 'below'} {trace.name_of(column)}"
    if abs(lag) > _FAR * scatter:
        yield warning(
            "off_target",
            path,
            f"Over {trace.late.span('iterations')} the observations lay {gap}, far outside their "
            f"own scatter of about {scatter:.3g}. Possible causes: weight left on the start or on "
            "early iterations, or a simulation that has since moved to another region.",
        )
    closed = -expm1(-total_gain(statistic.gain, statistic.count, statistic.count))
    if 0 < closed < _STUCK_SHARE:
        yield warning(
            "stuck",
            path,
            f"The observations lie {gap}, and {statistic.count:,} more iterations would "
            f"close only {closed:.1%} of that gap. Possible causes: a gain with too small a "
            "`scale` or too large an `offset`, or a start far from the observations.",
        )


def _check_swings(
    statistic: StatisticState, trace: SaemTrace, path: FieldPath
) -> Iterator[Finding]:
    before_now = trace.late.rows(slice(-1))
    gain = float(before_now.gains[-1])
    # Polyak–Ruppert averaging is meant to go with a gain that stays large.
    noisy = statistic.averaged_value is None and gain >= (
        _LASTING_GAIN if before_now.gain_holds_up() else _LARGE_GAIN
    )
    if sign := trace.oscillating(noisy):
        yield warning(
            sign.code,
            path,
            f"{sign.evidence} The gain is {gain:.3g}. Possible causes: a gain that stays too "
            "large, a chain that mixes slowly, poorly scaled parameters, or an unstable M-step.",
        )
