"""What a regression's recent prediction errors show. The tests report, and never steer."""

from collections.abc import Iterator, Mapping
from math import sqrt

import numpy as np

from gainkeeper.errors import warning
from gainkeeper.estimators.regression import significance
from gainkeeper.estimators.regression.residuals import root_mean_square, tested_count
from gainkeeper.estimators.regression.significance import in_own_units
from gainkeeper.gains.sequence import gain_at
from gainkeeper.numerics.arrays import Floats, scaled_columns
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.regressions import RegressionState

_FEWEST_TESTED = 20
_LEFT_BY_START = 1e-7
_LEFT_BY_ROUNDING = 1e-12
_CHEBYSHEV_SDS = 3
_TINY = 1e-300
_COLLINEAR = 1e18
_SET_BY_START = 0.05
_GROWTH = 1.5
_GROWTH_BY_CHANCE = 0.001

_FAILURES = {
    "residuals_autocorrelated": (
        "are autocorrelated (Ljung–Box Q = {statistic:.1f} at 10 lags, p = {p_value:.2g}). "
        "The model may lack a lag or a regressor, or the noise may be dependent. "
        "Compare orders with /v1/regressions/order."
    ),
    "residuals_not_orthogonal": (
        "correlate with the predictions (z = {statistic:.1f}, p = {p_value:.2g}). "
        "The estimate may still be far off or have stalled, or the truth may have moved. "
        "Try a larger gain, or `rls` with `forgetting`."
    ),
    "residuals_biased": (
        "do not average 0 (z = {statistic:.1f}, p = {p_value:.2g}). The model may lack an "
        "intercept, or the estimate may lag behind. Try a column of ones, or a larger gain."
    ),
    "residuals_asymmetric": (
        "are {statistic:.0%} positive (p = {p_value:.2g}). The noise may be skewed, or the "
        "model may lack an intercept. Try a column of ones, or transform the response."
    ),
}


def check_regressions(
    regressions: Mapping[str, RegressionState], _traces: object
) -> Iterator[Finding]:
    for key, regression in regressions.items():
        yield from _check_determined(regression, ("regressions", key))
        yield from check_residuals(regression, ("regressions", key))


def _check_determined(state: RegressionState, path: FieldPath) -> Iterator[Finding]:
    """Whether the rows set each coefficient of `rls`, and not its start or rounding error."""
    if state.method != "rls" or state.count < max(_FEWEST_TESTED, state.dimension):
        return
    from scipy.linalg import solve_triangular

    root, sizes = scaled_columns(np.array(state.information_root))
    with np.errstate(all="ignore"):
        # How much of its variance a coefficient owes to the other columns: 1 if they are unrelated.
        inverse = solve_triangular(root + _TINY * np.eye(len(root)), np.eye(len(root)))
        inflation = (inverse**2).sum(axis=1)
        share_of_start = inflation / sizes**2 / state.initial_variance
    if len(loose := np.flatnonzero(~(inflation < _COLLINEAR) | (share_of_start > _SET_BY_START))):
        yield warning(
            "coefficients_undetermined",
            path,
            f"The rows do not determine the coefficients {loose[:10].tolist()}, counted from 0. "
            "Their columns are nearly collinear, or too small for `initial_variance` "
            f"({state.initial_variance:g}). Remove a column, or centre and rescale them.",
        )


def check_residuals(state: RegressionState, path: FieldPath) -> Iterator[Finding]:
    if (count := tested_count(state)) < _FEWEST_TESTED:
        return
    errors, predictions = np.array(state.errors[-count:]), np.array(state.predictions[-count:])
    yield from _check_size(errors, state.noise_sd, path)
    if _is_exact_fit(errors, predictions):
        return
    if len(state.errors) >= 2 * count:
        yield from _check_growth(np.array(state.errors[-2 * count : -count]), errors, path)

    (errors, predictions), _ = in_own_units(np.array([errors, predictions]))
    jitter = _jitter(state, state.count - count)
    evidence = {
        "residuals_autocorrelated": significance.whiteness(errors, jitter / 2),
        "residuals_not_orthogonal": significance.orthogonality(errors, predictions, jitter),
        "residuals_biased": significance.zero_mean(errors),
        "residuals_asymmetric": significance.sign_symmetry(errors),
    }
    for code in significance.holm(evidence, state.test_level):
        failure = _FAILURES[code].format(**evidence[code]._asdict())
        yield warning(code, path, f"The last {count:,} errors {failure}")


def _is_exact_fit(errors: Floats, predictions: Floats) -> bool:
    """A large constant in the response, as in a timestamp, must not hide real errors."""
    scaled, unit = in_own_units(predictions)
    negligible = _LEFT_BY_START * float(scaled.std()) + _LEFT_BY_ROUNDING
    return root_mean_square(errors) <= negligible * unit


def _jitter(state: RegressionState, step: int) -> float:
    """The share of a row's error that the estimate takes on, at that step.

    A sound estimate that chases noise so leaves its own mark on the errors: they correlate with
    each other, and negatively with the predictions, by up to about this much.
    """
    if state.method == "rls":
        return min(1, state.dimension * max(1 / step, 1 - state.forgetting))
    gain = state.multiplier * (gain_at(state.gain, step) or 0)
    return min(1, gain * (state.dimension if state.normalization == "power" else sqrt(state.power)))


def _check_size(errors: Floats, noise_sd: float | None, path: FieldPath) -> Iterator[Finding]:
    """Chebyshev's bound needs a declared σ: about a sample's own, it can never fail."""
    if noise_sd is None:
        return
    share = np.mean(np.abs(errors) > _CHEBYSHEV_SDS * noise_sd)
    if share > 1 / _CHEBYSHEV_SDS**2:
        yield warning(
            "residuals_too_large",
            path,
            f"{share:.0%} of the last {len(errors):,} errors exceed 3 × `noise_sd` ({noise_sd:g}), "
            "where Chebyshev's inequality allows any noise 1/9. The estimate may have stalled, "
            "the model may lack a regressor, or `noise_sd` may be too small.",
        )


def _check_growth(earlier: Floats, errors: Floats, path: FieldPath) -> Iterator[Finding]:
    from scipy.special import fdtri

    # In a short window, chance alone often gives the usual factor.
    allowed = max(_GROWTH, float(fdtri(len(errors), len(earlier), 1 - _GROWTH_BY_CHANCE)))
    before, now = root_mean_square(earlier), root_mean_square(errors)
    if now > sqrt(allowed) * before:
        yield warning(
            "residuals_growing",
            path,
            f"The last {len(errors):,} errors have a root mean square of {now:.4g}, up from "
            f"{before:.4g} in the rows before them. The noise may have grown, or the true "
            "coefficients may have moved. To follow them, use a constant gain or `forgetting`.",
        )
