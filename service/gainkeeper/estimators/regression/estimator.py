"""A recursive linear estimate as a part of a run."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.errors import invalid
from gainkeeper.estimators.regression import gradient, least_squares
from gainkeeper.estimators.regression.checks import check_config, check_state
from gainkeeper.estimators.regression.residuals import summarise
from gainkeeper.estimators.regression.rows import as_arrays
from gainkeeper.estimators.regression.trajectory import empty_trajectory
from gainkeeper.gains.checks import check_settles, require_steps
from gainkeeper.gains.sequence import gain_at
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point, marks
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.regressions import (
    RegressionConfig,
    RegressionProgress,
    RegressionReport,
    RegressionSettings,
    RegressionState,
    RegressionView,
)


def init(config: RegressionConfig, path: FieldPath, findings: list[Finding]) -> RegressionState:
    findings += check_config(config, path)
    zeros = [0.0] * config.dimension
    root_size = config.dimension if config.method == "rls" else 0
    return RegressionState(
        **{name: getattr(config, name) for name in RegressionSettings.model_fields},
        defaulted=RegressionState.unset_in(config),
        coefficients=config.start or zeros,
        sensitivity=zeros,
        multiplier=_allowed_multiplier(config, 1.0),
        information_root=least_squares.first_root(root_size, config.initial_variance),
    )


check = check_state


def advise(
    config: RegressionConfig, _state: RegressionState, _planned: int | None, path: FieldPath
) -> Iterator[Finding]:
    return check_settles(config.gain, (*path, "gain"))


def layout(state: RegressionState) -> tuple[int, bool]:
    return state.dimension, state.method == "rls"


def stored_numbers(state: RegressionState) -> int:
    signs = state.window if state.method == "sign_balance" else 0
    return state.dimension * (2 + len(state.information_root)) + signs + 4 * state.residual_window


def switch(stored: RegressionState, wanted: RegressionState) -> RegressionState:
    recent = 2 * wanted.residual_window
    return wanted.replace(
        count=stored.count,
        coefficients=stored.coefficients,
        sensitivity=stored.sensitivity,
        power=stored.power,
        multiplier=_allowed_multiplier(wanted, stored.multiplier),
        signs=stored.signs[-wanted.window :] if wanted.method == "sign_balance" else [],
        information_root=(stored if stored.count else wanted).information_root,
        errors=stored.errors[-recent:],
        predictions=stored.predictions[-recent:],
    )


def _allowed_multiplier(settings: RegressionSettings, multiplier: float) -> float:
    if settings.method != "sign_balance":
        return 1.0
    return float(min(max(multiplier, settings.min_multiplier), settings.max_multiplier))


def update(
    state: RegressionState, report: RegressionReport, path: FieldPath
) -> tuple[RegressionState, list[Point]]:
    x, y = as_arrays(report.x, report.y, state.dimension, path)
    used = np.flatnonzero(np.einsum("ij,ij->i", x, x))
    if len(used) < len(y):
        x, y = x[used], y[used]
    count = state.count + len(y)
    require_steps(state.gain, count if state.method != "rls" else 0, (*path, "x"))

    counts = marks(state.count, count)
    trajectory = empty_trajectory(
        state.coefficients, len(y), [at - state.count - 1 for at in counts]
    )
    update = least_squares.update if state.method == "rls" else gradient.update
    updated = update(state, x, y, trajectory)
    if len(unfinished := np.flatnonzero(np.isnan(trajectory.predictions))):
        raise invalid(
            "overflow",
            (*path, "x", int(used[unfinished[0]])),
            "Learning from this row overflows a double. Rescale `x` and `y`, or leave it out.",
        )

    recent = 2 * state.residual_window
    predictions = trajectory.predictions[-recent:]
    after = state.replace(
        **updated,
        count=count,
        coefficients=trajectory.coefficients.tolist(),
        errors=(state.errors + (y[-recent:] - predictions).tolist())[-recent:],
        predictions=(state.predictions + predictions.tolist())[-recent:],
    )
    kept = counts, trajectory.kept_multipliers.tolist(), trajectory.kept_coefficients.tolist()
    return after, [
        Point(at, _gain_after(state, at, multiplier), coefficients)
        for at, multiplier, coefficients in zip(*kept, strict=True)
    ]


def _gain_after(state: RegressionState, count: int, multiplier: float) -> float | None:
    gain = None if state.method == "rls" else gain_at(state.gain, count + 1)
    return gain and gain * multiplier


def point_of(state: RegressionState) -> Point:
    gain = _gain_after(state, state.count, state.multiplier)
    return Point(state.count, gain, state.coefficients[:KEPT_NUMBERS])


def progress(state: RegressionState) -> RegressionProgress:
    return RegressionProgress(
        coefficients=state.coefficients, count=state.count, multiplier=state.multiplier
    )


def view(state: RegressionState) -> RegressionView:
    return RegressionView(
        **vars(progress(state)),
        method=state.method,
        next_gain=point_of(state).gain,
        residuals=summarise(state),
    )
