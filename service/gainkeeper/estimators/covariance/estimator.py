"""Haario's running covariance as a part of a run."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.errors import error, invalid
from gainkeeper.estimators.covariance.factor import is_covariance, proposal_factor
from gainkeeper.gains.checks import check_is_weight, check_settles, require_steps
from gainkeeper.gains.sequence import gain_at, gains_after
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point, marks
from gainkeeper.schemas.arrays import shape_of
from gainkeeper.schemas.covariances import (
    CovarianceConfig,
    CovarianceProgress,
    CovarianceReport,
    CovarianceState,
    CovarianceView,
)
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import Schedule


def init(config: CovarianceConfig, path: FieldPath, findings: list[Finding]) -> CovarianceState:
    identity = np.eye(config.dimension) if config.form == "dense" else np.ones(config.dimension)
    guess = identity.tolist() if config.start is None else config.start
    state = CovarianceState(
        dimension=config.dimension,
        form=config.form,
        gain=config.gain,
        defaulted=CovarianceState.unset_in(config),
        start=guess,
        mean=[0.0] * config.dimension,
        covariance=guess,
    )
    findings += check(state, path)
    return state


def check(state: CovarianceState, path: FieldPath) -> Iterator[Finding]:
    yield from check_is_weight(state.gain, (*path, "gain"))
    for name in ("mean", "last_draw"):
        if getattr(state, name) is not None and len(getattr(state, name)) != state.dimension:
            yield error("wrong_shape", (*path, name), f"Give {state.dimension} numbers.")
    for name in ("start", "covariance"):
        matrix = getattr(state, name)
        if shape_of(matrix) != layout(state):
            message = f"A {state.form} one has the shape {layout(state)}, not {shape_of(matrix)}."
            yield error("wrong_shape", (*path, name), message)
            return
        if not is_covariance(np.array(matrix), singular=name == "covariance"):
            message = "Give variances above 0, and if a matrix, a symmetric, positive definite one."
            yield error("not_positive_definite", (*path, name), message)
            return


def advise(
    config: CovarianceConfig, _state: CovarianceState, _planned: int | None, path: FieldPath
) -> Iterator[Finding]:
    return check_settles(config.gain, (*path, "gain"))


def layout(state: CovarianceState) -> list[int]:
    return [state.dimension] * (2 if state.form == "dense" else 1)


def stored_numbers(state: CovarianceState) -> int:
    return 2 * int(np.prod(layout(state))) + state.dimension


def switch(stored: CovarianceState, wanted: CovarianceState) -> CovarianceState:
    return stored.replace(gain=wanted.gain)


def freeze(state: CovarianceState) -> CovarianceState:
    return state.replace(frozen=True)


def start_from(config: CovarianceConfig, pilot: CovarianceState) -> CovarianceConfig | None:
    if (pilot.dimension, pilot.form) != (config.dimension, config.form):
        return None
    factor = np.array(progress(pilot).factor)
    return config.replace(
        start=(factor @ factor.T if pilot.form == "dense" else factor**2).tolist()
    )


@compiled()
def _fold(mean: Floats, covariance: Floats, gains: Floats, draws: Floats) -> None:
    """Haario, Saksman and Tamminen (2001), in the form that is exact for the gain 1/k.

    It works in place. A diagonal covariance comes as a single row.
    """
    dense = len(covariance) == len(mean)
    for row in range(len(gains)):
        gain, offset = gains[row], draws[row] - mean
        mean += gain * offset
        for i in range(len(covariance)):
            for j in range(len(mean)):
                product = offset[i if dense else j] * offset[j]
                covariance[i, j] = (1 - gain) * (covariance[i, j] + gain * product)


def update(
    state: CovarianceState, report: CovarianceReport, path: FieldPath
) -> tuple[CovarianceState, list[Point]]:
    path = (*path, "draws")
    if wrong := set(map(len, report.draws)) - {state.dimension}:
        message = f"Give every draw {state.dimension} coordinates (got one with {min(wrong)})."
        raise invalid("wrong_shape", path, message)
    if state.frozen:
        return state, []
    count = state.count + len(report.draws)
    require_steps(state.gain, count, path)
    gains = gains_after(state.gain, state.count, len(report.draws))
    draws = np.array(report.draws)
    mean = np.array(report.draws[0] if state.last_draw is None else state.mean)
    covariance = np.array(state.covariance)

    points, done, kept = [], 0, marks(state.count, count)
    for mark in [*kept, count]:
        rows = slice(done, done := mark - state.count)
        _fold(mean, np.atleast_2d(covariance), gains[rows], draws[rows])
        points.append(_point(state.gain, mark, covariance))
    if not (np.isfinite(covariance).all() and np.isfinite(mean).all()):
        raise invalid("overflow", path, "The covariance overflows a double. Rescale the draws.")
    after = state.replace(
        count=count,
        moves=min(count, _moves_after(state, gains, draws)),
        last_draw=report.draws[-1],
        mean=mean.tolist(),
        covariance=covariance.tolist(),
    )
    return after, points[: len(kept)]


def _moves_after(state: CovarianceState, gains: Floats, draws: Floats) -> int:
    """A gain of 0 leaves its draw out, and a gain of 1 discards every move so far."""
    earlier = np.vstack([state.last_draw or draws[0], draws[:-1]])
    moved = (draws != earlier).any(axis=1) & (gains > 0)
    if len(fresh_starts := np.flatnonzero(gains == 1)):
        return int(moved[fresh_starts[-1] + 1 :].sum())
    return state.moves + int(moved.sum())


def _point(gain: Schedule, count: int, covariance: Floats) -> Point:
    variances = covariance if covariance.ndim == 1 else np.diagonal(covariance)
    return Point(count, gain_at(gain, count + 1), variances[:KEPT_NUMBERS].tolist())


def point_of(state: CovarianceState) -> Point:
    return _point(state.gain, state.count, np.array(state.covariance))


def progress(state: CovarianceState) -> CovarianceProgress:
    factor = proposal_factor(np.array(state.covariance), np.array(state.start), state.moves)
    return CovarianceProgress.model_construct(factor=factor.tolist(), count=state.count)


def view(state: CovarianceState) -> CovarianceView:
    return CovarianceView.model_construct(
        **vars(progress(state)), mean=state.mean, covariance=state.covariance, gain=state.gain
    )
