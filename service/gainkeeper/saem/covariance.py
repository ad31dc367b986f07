"""Haario's running covariance as a part of a run."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.gains.checks import check_is_weight, require_steps
from gainkeeper.gains.sequence import gain_at, gains_after
from gainkeeper.schemas.arrays import shape_of
from gainkeeper.schemas.covariances import (
    CovarianceConfig,
    CovarianceProgress,
    CovarianceReport,
    CovarianceState,
    CovarianceView,
)
from gainkeeper.schemas.findings import Finding, error, invalid
from gainkeeper.thinning import KEPT_NUMBERS, Point, marks


def start(config: CovarianceConfig, path: str, findings: list[Finding]) -> CovarianceState:
    identity = np.eye(config.dimension) if config.form == "dense" else np.ones(config.dimension)
    guess = identity.tolist() if config.start is None else config.start
    state = CovarianceState(
        dimension=config.dimension,
        form=config.form,
        gain=config.gain,
        defaulted=[
            name for name in CovarianceState.SETTINGS if name not in config.model_fields_set
        ],
        start=guess,
        mean=[0.0] * config.dimension,
        covariance=guess,
    )
    findings += check(state, path)
    return state


def check(state: CovarianceState, path: str) -> Iterator[Finding]:
    yield from check_is_weight(state.gain, f"{path}.gain")
    if shape_of(state.start) != layout(state):
        yield error("wrong_shape", f"{path}.start", f"Give it the shape {layout(state)}.")


def layout(state: CovarianceState) -> list[int]:
    return [state.dimension] * (2 if state.form == "dense" else 1)


def stored_numbers(state: CovarianceState) -> int:
    return 2 * int(np.prod(layout(state))) + state.dimension


def switch(stored: CovarianceState, wanted: CovarianceState) -> CovarianceState:
    return stored.replace(gain=wanted.gain)


def freeze(state: CovarianceState) -> CovarianceState:
    return state.replace(frozen=True)


def as_start(state: CovarianceState) -> object:
    """What a new run that starts from this one takes as its first guess."""
    factor = np.array(progress(state).factor)
    return (factor @ factor.T if state.form == "dense" else factor**2).tolist()


def absorb(
    state: CovarianceState, report: CovarianceReport, path: str
) -> tuple[CovarianceState, list[Point]]:
    path = f"{path}.draws"
    if {len(draw) for draw in report.draws} != {state.dimension}:
        raise invalid("wrong_shape", path, f"Give every draw {state.dimension} coordinates.")
    if state.frozen:
        return state, []
    count = state.count + len(report.draws)
    require_steps(state.gain, count, path)
    mean, covariance = np.array(state.mean), np.array(state.covariance)
    product = np.outer if state.form == "dense" else np.multiply
    gains = gains_after(state.gain, state.count, len(report.draws))
    for gain, draw in zip(gains, np.array(report.draws), strict=True):
        offset = draw - mean
        mean = mean + gain * offset
        covariance = (1 - gain) * (covariance + gain * product(offset, offset))
    after = state.replace(count=count, mean=mean.tolist(), covariance=covariance.tolist())
    return after, [point_of(after)] if marks(state.count, count) else []


def point_of(state: CovarianceState) -> Point:
    variances = np.diagonal(state.covariance) if state.form == "dense" else state.covariance
    gain = gain_at(state.gain, state.count + 1)
    return Point(state.count, gain, [float(v) for v in variances[:KEPT_NUMBERS]])


def progress(state: CovarianceState) -> CovarianceProgress:
    trust = state.count / (state.count + state.dimension)
    blend = trust * np.array(state.covariance) + (1 - trust) * np.array(state.start)
    factor = np.linalg.cholesky(blend) if state.form == "dense" else np.sqrt(blend)
    return CovarianceProgress.model_construct(factor=factor.tolist(), count=state.count)


def view(state: CovarianceState) -> CovarianceView:
    return CovarianceView.model_construct(
        **vars(progress(state)), mean=state.mean, covariance=state.covariance, gain=state.gain
    )
