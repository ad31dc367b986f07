"""A covariance as a part of a run. Under `auto` it forgets, and else it follows its schedule."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.covariances import adaptation, windows
from gainkeeper.covariances.algebra import as_start, diagonal, root
from gainkeeper.covariances.checks import check_covariance, identity, layout_of
from gainkeeper.errors import error
from gainkeeper.estimators.covariance import scheduled
from gainkeeper.gains.checks import check_is_weight, check_settles
from gainkeeper.gains.sequence import gain_at
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.packing import unpack_rows
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point, marks
from gainkeeper.schemas.covariances import (
    CovarianceConfig,
    CovarianceReport,
    CovarianceState,
    CovarianceView,
)
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.warmups import CovarianceMemory


def init(config: CovarianceConfig, path: FieldPath, findings: list[Finding]) -> CovarianceState:
    guess = config.start
    state = CovarianceState(
        dimension=config.dimension,
        form=config.form,
        gain=config.gain,
        defaulted=CovarianceState.unset_in(config),
        start=identity(config.dimension, config.form).tolist() if guess is None else guess,
    )
    findings += (errors := list(_check_settings(state, path)))
    if errors:
        return state
    if isinstance(config.gain, Schedule):
        return state.replace(mean=[0.0] * config.dimension, covariance=state.start)
    return state.replace(memory=adaptation.first_memory(root(np.array(state.start))))


def _check_settings(state: CovarianceState, path: FieldPath) -> Iterator[Finding]:
    if isinstance(state.gain, Schedule):
        yield from check_is_weight(state.gain, (*path, "gain"))
    yield from check_covariance(state.start, state.dimension, state.form, (*path, "start"))


def check(state: CovarianceState, path: FieldPath) -> Iterator[Finding]:
    yield from _check_settings(state, path)
    for name in ("mean", "last_draw"):
        if getattr(state, name) is not None and len(getattr(state, name)) != state.dimension:
            yield error("wrong_shape", (*path, name), f"Give {state.dimension} numbers.")
    needed = ("mean", "covariance") if isinstance(state.gain, Schedule) else ("memory",)
    for name in ("mean", "covariance", "memory"):
        if (getattr(state, name) is None) == (name in needed):
            message = f"Under this gain, give {' and '.join(needed)}, and no other of the three."
            yield error("invalid_value", (*path, name), message)
    if state.covariance is not None:
        place = (*path, "covariance")
        yield from check_covariance(
            state.covariance, state.dimension, state.form, place, singular=True
        )
    if (memory := state.memory) is not None:
        if (memory.dimension, memory.form) != (state.dimension, state.form):
            message = "Give it the `dimension` and `form` of the covariance."
            yield error("wrong_shape", (*path, "memory"), message)
        else:
            yield from adaptation.check_memory(memory, (*path, "memory"))


def advise(
    config: CovarianceConfig, state: CovarianceState, _planned: int | None, path: FieldPath
) -> Iterator[Finding]:
    if isinstance(state.gain, Schedule):
        yield from check_settles(state.gain, (*path, "gain"))


def layout(state: CovarianceState) -> list[int]:
    return layout_of(state.dimension, state.form)


def stored_numbers(state: CovarianceState) -> int:
    matrix = int(np.prod(layout(state)))
    if state.memory is None:
        return 2 * matrix + state.dimension
    return matrix + adaptation.stored_numbers(state.memory, gradients=False)


def switch(stored: CovarianceState, wanted: CovarianceState) -> CovarianceState:
    """Between `auto` and a schedule, the factor so far becomes the guess."""
    switched = stored.replace(gain=wanted.gain)
    if (stored.gain.kind == "auto") == (wanted.gain.kind == "auto"):
        return switched
    factor = _factor(stored)
    switched = switched.replace(start=(start := as_start(factor).tolist()), moves=0)
    if stored.gain.kind == "auto":
        return switched.replace(mean=_moments(stored)[0].tolist(), covariance=start, memory=None)
    return switched.replace(mean=None, covariance=None, memory=adaptation.first_memory(factor))


def freeze(state: CovarianceState) -> CovarianceState:
    return state.replace(frozen=True)


def start_from(config: CovarianceConfig, pilot: CovarianceState) -> CovarianceConfig | None:
    if (pilot.dimension, pilot.form) != (config.dimension, config.form):
        return None
    return config.replace(start=as_start(_factor(pilot)).tolist())


def update(
    state: CovarianceState, report: CovarianceReport, path: FieldPath
) -> tuple[CovarianceState, list[Point]]:
    path = (*path, "draws")
    draws = unpack_rows(report.draws, state.dimension, path)
    if state.frozen:
        return state, []
    counted = {"count": state.count + len(draws), "last_draw": report.draws[-1]}
    if isinstance(state.gain, Schedule):
        after, variances = scheduled.update(state, state.gain, draws, path)
        return after.replace(**counted), [_point(after, *each) for each in variances.items()]

    after = state.replace(memory=_forgetting(state, draws, path), **counted)
    return after, [point_of(after)] if marks(state.count, after.count) else []


def _forgetting(state: CovarianceState, draws: Floats, path: FieldPath) -> CovarianceMemory:
    """The last draw may be another chain's. The jump from it is used only if there is no other."""
    assert state.memory is not None
    if continues := len(draws) == 1 and state.last_draw is not None:
        draws = np.array([state.last_draw, draws[0]])
    steps = windows.steps_of(draws, None, 1, continues=continues)
    learnt = adaptation.load(state.memory).after(steps, path).refitted()
    return adaptation.store(learnt, state.memory)


def _factor(state: CovarianceState) -> Floats:
    return adaptation.factor_of(state.memory) if state.memory else scheduled.factor_of(state)


def _moments(state: CovarianceState) -> tuple[Floats, Floats]:
    if state.memory is None:
        return np.array(state.mean), np.array(state.covariance)
    if not state.memory.windows:
        return np.zeros(state.dimension), np.array(state.start)
    window = windows.merged(adaptation.load(state.memory).windows)
    return window.mean, window.covariance()


def _point(state: CovarianceState, count: int, variances: Floats) -> Point:
    gain = gain_at(state.gain, count + 1) if isinstance(state.gain, Schedule) else next_gain(state)
    return Point(count, gain, variances[:KEPT_NUMBERS].tolist())


def next_gain(state: CovarianceState) -> float:
    """Under `auto`: the weight of the next draw."""
    return 1 / (1 + sum(each.count for each in (state.memory.windows if state.memory else ())))


def point_of(state: CovarianceState) -> Point:
    return _point(state, state.count, diagonal(_moments(state)[1]))


def view(state: CovarianceState) -> CovarianceView:
    mean, covariance = _moments(state)
    return CovarianceView.model_construct(
        factor=_factor(state).tolist(),
        count=state.count,
        mean=mean.tolist(),
        covariance=covariance.tolist(),
        gain=state.gain,
    )


progress = view
