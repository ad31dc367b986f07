"""The normalised stochastic gradient, and the multiplier that balances its test signs."""

from math import exp, isfinite, sqrt
from typing import Any, NamedTuple

import numpy as np

from gainkeeper.estimators.regression.trajectory import Trajectory, dot, record
from gainkeeper.gains.sequence import gains_after
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.schemas.regressions import RegressionState


class _Rule(NamedTuple):
    by_power: bool
    window: int
    """0 switches the multiplier off."""
    min_multiplier: float
    max_multiplier: float


def update(state: RegressionState, x: Floats, y: Floats, trajectory: Trajectory) -> dict[str, Any]:
    """Fill in the trajectory, and give the state's fields that only this method has."""
    window = state.window if state.method == "sign_balance" else 0
    bounds = float(state.min_multiplier), float(state.max_multiplier)
    rule = _Rule(state.normalization == "power", window, *bounds)
    signs = np.zeros(window + len(y), dtype=np.int64)
    signs[window - len(state.signs) : window] = state.signs
    sensitivity = np.array(state.sensitivity)
    gains = gains_after(state.gain, state.count, len(y))
    power, multiplier = _descend(
        rule, x, y, gains, state.count, float(state.power), float(state.multiplier),
        sensitivity, signs, trajectory,
    )  # fmt: skip
    kept = min(window, len(state.signs) + len(y))
    return {
        "sensitivity": sensitivity.tolist(),
        "power": power,
        "multiplier": multiplier,
        "signs": signs[len(signs) - kept :].tolist(),
    }


@compiled(dot, record)
def _descend(
    rule: _Rule,
    x: Floats,
    y: Floats,
    gains: Floats,
    count: int,
    power: float,
    multiplier: float,
    sensitivity: Floats,
    signs: Any,
    trajectory: Trajectory,
) -> tuple[float, float]:
    coefficients, dimension = trajectory.coefficients, x.shape[1]
    balance = signs[: rule.window].sum()
    for row in range(len(y)):
        regressors, n = x[row], count + row + 1
        square = dot(regressors, regressors)
        prediction = dot(coefficients, regressors)
        error = y[row] - prediction
        power += (square - power) / n
        # What a larger multiplier would have added to the prediction.
        lead = dot(sensitivity, regressors)
        if rule.window:
            sign = signs[rule.window + row] = int(np.sign(error) * np.sign(lead))
            balance += sign - signs[row]
            multiplier *= exp(balance / rule.window / sqrt(n))
            multiplier = min(max(multiplier, rule.min_multiplier), rule.max_multiplier)

        norm = power / dimension if rule.by_power else sqrt(square)
        # A step of 1/square fits this row exactly, so a longer one would overshoot it.
        step = min(multiplier * gains[row] / norm, 1 / square)
        finite = isfinite(power)
        for i in range(dimension):
            sensitivity[i] += step * (error - lead) * regressors[i]
            coefficients[i] += step * error * regressors[i]
            finite &= isfinite(sensitivity[i]) and isfinite(coefficients[i])
        if not finite:
            break
        record(trajectory, row, prediction, multiplier)
    return power, multiplier
