"""A regression's recent prediction errors."""

from math import sqrt

import numpy as np

from gainkeeper.estimators.regression.significance import in_own_units
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.regressions import RegressionState, Residuals


def summarise(state: RegressionState) -> Residuals | None:
    if not (count := tested_count(state)):
        return None
    errors, unit = in_own_units(np.array(state.errors[-count:]))
    squares = (errors - errors.mean()) ** 2
    variance = squares.mean()
    return Residuals(
        count=count,
        mean=errors.mean() * unit,
        root_mean_square=root_mean_square(errors) * unit,
        excess_kurtosis=(squares**2).mean() / variance**2 - 3 if variance else None,
    )


def tested_count(state: RegressionState) -> int:
    """The earlier half of a short run is left out: its errors are mostly the start's."""
    return min(state.residual_window, state.count // 2, len(state.errors))


def root_mean_square(numbers: Floats) -> float:
    scaled, unit = in_own_units(numbers)
    return unit * sqrt(np.mean(scaled**2))
