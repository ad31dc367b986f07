"""A running SAEM statistic as a part of a run."""

from collections import Counter
from collections.abc import Iterator
from math import prod

import numpy as np

from gainkeeper.errors import conflict, error, quote, refuse_errors
from gainkeeper.estimators.saem.average import check_start, running_average, steps_without_value
from gainkeeper.estimators.saem.phases import check_schedule, smoothing_start
from gainkeeper.gains.checks import check_is_weight, require_steps
from gainkeeper.gains.sequence import gain_at, gains_after
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point, marks, previous_mark, slot
from gainkeeper.schemas.arrays import Nested, shape_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.statistics import (
    StatisticConfig,
    StatisticProgress,
    StatisticReport,
    StatisticState,
    StatisticView,
)

_SMALL_ARRAY = 128
_SLOTS_PER_COMPLETE_POINT = 8


def init(config: StatisticConfig, path: FieldPath, findings: list[Finding]) -> StatisticState:
    state = StatisticState(
        gain=config.gain,
        average_from=config.average_from,
        names=config.names,
        planned_iterations=config.planned_iterations,
        value=config.start,
    )
    findings += check(state, path)
    return state


def check(state: StatisticState, path: FieldPath) -> Iterator[Finding]:
    yield from check_is_weight(state.gain, (*path, "gain"))
    yield from check_start(state.value, state.gain, state.count, (*path, "start"))
    if state.names and (twice := Counter(state.names).most_common(1)[0])[1] > 1:
        message = f"The name {quote(twice[0])} is used twice. Give each number its own."
        yield error("duplicate_id", (*path, "names"), message)
    if state.value is not None:
        yield from _check_names(state, shape_of(state.value), (*path, "names"))
    if state.averaged_count > state.count:
        message = f"{state.averaged_count} exceeds `count`. Use the snapshot as it was saved."
        yield error("invalid_value", (*path, "averaged_count"), message)
    averaged = state.averaged_value
    if (averaged is None) != (state.averaged_count == 0) or (
        averaged is not None
        and (state.value is None or shape_of(averaged) != shape_of(state.value))
    ):
        message = "Give it the shape of `value`, or null when `averaged_count` is 0."
        yield error("wrong_shape", (*path, "averaged_value"), message)


def _check_names(state: StatisticState, shape: list[int], path: FieldPath) -> Iterator[Finding]:
    if state.names and len(state.names) != prod(shape):
        yield error(
            "wrong_shape",
            path,
            f"The statistic has {len(state.names):,} `names`, but {prod(shape):,} numbers. "
            "Give one name for each number, row by row.",
        )


def advise(
    config: StatisticConfig, state: StatisticState, planned: int | None, path: FieldPath
) -> Iterator[Finding]:
    return check_schedule(state, config.planned_iterations or planned, path)


def layout(state: StatisticState) -> list[int] | None:
    return None if state.value is None else shape_of(state.value)


def stored_numbers(state: StatisticState) -> int:
    names = sum(map(len, state.names)) // 2 + len(state.names) if state.names else 0
    return prod(shape_of(state.value)) * (2 if state.average_from else 1) + names


def switch(stored: StatisticState, wanted: StatisticState) -> StatisticState:
    kept = wanted.replace(
        count=stored.count,
        value=wanted.value if stored.value is None else stored.value,
    )
    if stored.average_from != wanted.average_from:
        return kept
    return kept.replace(averaged_value=stored.averaged_value, averaged_count=stored.averaged_count)


def update(
    state: StatisticState, report: StatisticReport, path: FieldPath
) -> tuple[StatisticState, list[Point]]:
    if report.iteration != state.count + 1:
        raise conflict(
            "iteration_conflict",
            (*path, "iteration"),
            f"The next iteration is {state.count + 1}, not {report.iteration}. "
            "If the sampler restarted from a save, put back the snapshot from that save.",
        )
    path = (*path, "observations")
    count = state.count + len(report.observations)
    require_steps(state.gain, count, path)
    gains = gains_after(state.gain, state.count, len(report.observations))
    values = running_average(state.value, gains, np.array(report.observations), path)
    refuse_errors(_check_names(state, list(values.shape[1:]), path))

    waiting = steps_without_value(state.value, gains)

    def value_at(iteration: int) -> Floats | None:
        row = iteration - state.count - 1
        return values[row] if row >= waiting else None

    points = [
        _point(state.gain, mark, value_at(mark), _numbers_kept(state.gain, values[0].size, mark))
        for mark in marks(state.count, count)
    ]
    last = value_at(count)
    after = state.replace(count=count, value=None if last is None else last.tolist())
    if state.average_from is not None:
        first_averaged = max(waiting, state.average_from - state.count - 1)
        after = _average_in(after, values[first_averaged:], path)
    return after, points


def _average_in(state: StatisticState, values: Floats, path: FieldPath) -> StatisticState:
    """Polyak–Ruppert averaging is the same recursion with gain 1/k."""
    if not len(values):
        return state
    count = state.averaged_count + len(values)
    gains = 1 / np.arange(state.averaged_count + 1, count + 1)
    means = running_average(state.averaged_value, gains, values, path)
    return state.replace(averaged_value=means[-1].tolist(), averaged_count=count)


def _numbers_kept(gain: Schedule, size: int, mark: int) -> int:
    """Diagnostics need all the numbers, but of a large array not at every point.

    The slots count from the start of each phase, so that a short smoothing phase has enough.
    """
    if size <= _SMALL_ARRAY:
        return size
    explored = smoothing_start(gain) - 1
    origin, previous = int(explored) if mark > explored else 0, previous_mark(mark)
    if mark == explored or previous <= origin:
        return size
    before, now = (slot(count - origin) // _SLOTS_PER_COMPLETE_POINT for count in (previous, mark))
    return size if now > before else KEPT_NUMBERS


def _point(gain: Schedule, count: int, value: Floats | Nested | None, kept: int | None) -> Point:
    numbers = [] if value is None else np.ravel(value)[:kept].tolist()
    return Point(count, gain_at(gain, count + 1), numbers)


def point_of(state: StatisticState) -> Point:
    return _point(state.gain, state.count, state.value, None)


def progress(state: StatisticState) -> StatisticProgress:
    return StatisticProgress.model_construct(
        value=state.value,
        averaged_value=state.averaged_value,
        count=state.count,
        next_gain=gain_at(state.gain, state.count + 1),
    )


def view(state: StatisticState) -> StatisticView:
    return StatisticView.model_construct(
        **vars(progress(state)),
        gain=state.gain,
        average_from=state.average_from,
        names=state.names,
        planned_iterations=state.planned_iterations,
    )
