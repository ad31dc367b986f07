"""A running SAEM statistic as a part of a run."""

from collections.abc import Iterator
from math import prod

import numpy as np

from gainkeeper.gains.checks import check_is_weight, first_positive_gain, require_steps
from gainkeeper.gains.sequence import Floats, gain_at, gains_after
from gainkeeper.saem.averaging import running_average
from gainkeeper.schemas.arrays import shape_of
from gainkeeper.schemas.findings import Finding, conflict, error
from gainkeeper.schemas.statistics import (
    StatisticConfig,
    StatisticProgress,
    StatisticReport,
    StatisticState,
    StatisticView,
)
from gainkeeper.thinning import KEPT_NUMBERS, Point, marks


def start(config: StatisticConfig, path: str, findings: list[Finding]) -> StatisticState:
    state = StatisticState(gain=config.gain, average_from=config.average_from, value=config.start)
    findings += check(state, path)
    return state


def check(state: StatisticState, path: str) -> Iterator[Finding]:
    yield from check_is_weight(state.gain, f"{path}.gain")
    first = first_positive_gain(state.gain, state.count)
    if state.value is None and first != 1:
        yield error(
            "start_required",
            f"{path}.start",
            f"The first gain above 0 is {first or 0:.6g}, not 1, so the start keeps some weight. "
            "Give a `start`, or put a phase with gain 1 first.",
        )
    if state.averaged_count > state.count:
        message = f"{state.averaged_count} exceeds `count`. Use the snapshot as it was saved."
        yield error("invalid_value", f"{path}.averaged_count", message)
    averaged = state.averaged_value
    if (averaged is None) != (state.averaged_count == 0) or (
        averaged is not None
        and (state.value is None or shape_of(averaged) != shape_of(state.value))
    ):
        message = "Give it the shape of `value`, or null when `averaged_count` is 0."
        yield error("wrong_shape", f"{path}.averaged_value", message)


def layout(state: StatisticState) -> list[int] | None:
    return None if state.value is None else shape_of(state.value)


def stored_numbers(state: StatisticState) -> int:
    return prod(shape_of(state.value)) * (2 if state.average_from else 1)


def switch(stored: StatisticState, wanted: StatisticState) -> StatisticState:
    kept = stored.replace(gain=wanted.gain, average_from=wanted.average_from)
    if stored.average_from != wanted.average_from:
        kept = kept.replace(averaged_value=None, averaged_count=0)
    return kept if stored.value is not None else kept.replace(value=wanted.value)


def absorb(
    state: StatisticState, report: StatisticReport, path: str
) -> tuple[StatisticState, list[Point]]:
    if report.iteration != state.count + 1:
        raise conflict(
            "iteration_conflict",
            f"{path}.iteration",
            f"The next iteration is {state.count + 1}, not {report.iteration}. "
            "If the sampler restarted from a save, put back the snapshot from that save.",
        )
    path = f"{path}.observations"
    count = state.count + len(report.observations)
    require_steps(state.gain, count, path)
    gains = gains_after(state.gain, state.count, len(report.observations))
    values = running_average(state.value, gains, np.array(report.observations), path)

    # Without a start, there is no value until the first gain above 0.
    unborn = 0 if state.value is not None else int((np.cumsum(gains) == 0).sum())
    points = [
        Point(
            mark,
            gain_at(state.gain, mark + 1),
            values[row].ravel()[:KEPT_NUMBERS].tolist() if row >= unborn else [],
        )
        for mark in marks(state.count, count)
        for row in [mark - state.count - 1]
    ]
    after = state.replace(count=count, value=values[-1].tolist() if unborn < len(gains) else None)
    if state.average_from is not None:
        after = _average_in(
            after, values[max(unborn, state.average_from - state.count - 1) :], path
        )
    return after, points


def _average_in(state: StatisticState, values: Floats, path: str) -> StatisticState:
    """Polyak–Ruppert averaging is the same recursion with gain 1/k."""
    if not len(values):
        return state
    count = state.averaged_count + len(values)
    gains = 1 / np.arange(state.averaged_count + 1, count + 1)
    means = running_average(state.averaged_value, gains, values, path)
    return state.replace(averaged_value=means[-1].tolist(), averaged_count=count)


def point_of(state: StatisticState) -> Point:
    numbers = [] if state.value is None else np.ravel(state.value)[:KEPT_NUMBERS].tolist()
    return Point(state.count, gain_at(state.gain, state.count + 1), numbers)


def progress(state: StatisticState) -> StatisticProgress:
    return StatisticProgress.model_construct(
        value=state.value,
        averaged_value=state.averaged_value,
        count=state.count,
        next_gain=gain_at(state.gain, state.count + 1),
    )


def view(state: StatisticState) -> StatisticView:
    return StatisticView.model_construct(
        **vars(progress(state)), gain=state.gain, average_from=state.average_from
    )
