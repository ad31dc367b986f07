"""Recursive least squares in square-root information form.

It keeps the triangular R for which RᵀR is the inverse of P, and rotates each row into it. The
textbook update of P gives the same estimate in exact arithmetic, but subtracts nearly equal
matrices: on badly scaled rows P stops being positive, and under forgetting it overflows.
"""

from math import hypot, isfinite, sqrt
from typing import Any

import numpy as np

from gainkeeper.estimators.regression.trajectory import Trajectory, dot, record
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.schemas.regressions import RegressionState

_ROUNDING = 1e-13
"""A remainder this small, against its column, is what rounding leaves of a collinear one."""
_PASSED_ON = 0.01
"""Only real rounding error is passed on, not `_ROUNDING`'s margin, which would compound."""
_LEAST_REMEMBERED = 1e-6
"""Forgetting never takes a diagonal entry below this share of its first value."""


def first_root(dimension: int, initial_variance: float) -> list[list[float]]:
    root: list[list[float]] = (np.eye(dimension) / sqrt(initial_variance)).tolist()
    return root


def update(state: RegressionState, x: Floats, y: Floats, trajectory: Trajectory) -> dict[str, Any]:
    """Fill in the trajectory, and give the state's fields that only this method has."""
    root = np.array(state.information_root)
    floor = _LEAST_REMEMBERED / sqrt(state.initial_variance)
    _solve_rows(root, sqrt(state.forgetting), floor, x, y, trajectory)
    return {"information_root": root.tolist()}


def _rotate_in(
    root: Floats, fading: float, floor: float, remainder: Floats, error: float, step: Floats
) -> bool:
    """Fade the root and add a row to it, leaving R·Δθ in `step`. False if it overflows."""
    finite = True
    # A column that nearly cancels passes its rounding error on, magnified, to those after it.
    magnified = np.empty(len(root))
    for i in range(len(root)):
        column_size = 0.0
        for above in range(i):
            column_size = max(column_size, abs(root[above, i]) * magnified[above])
        entry = remainder[i] if abs(remainder[i]) > _ROUNDING * column_size else 0.0
        diagonal = max(fading * root[i, i], floor)
        length = root[i, i] = hypot(diagonal, entry)
        magnified[i] = max(1.0, _PASSED_ON * column_size / length)
        finite &= isfinite(length + column_size)
        cosine, sine = diagonal / length, entry / length
        for j in range(i + 1, len(root)):
            faded = fading * root[i, j]
            root[i, j] = cosine * faded + sine * remainder[j]
            remainder[j] = cosine * remainder[j] - sine * faded
        step[i] = sine * error
        error *= cosine
    return finite


@compiled(dot, record, _rotate_in)
def _solve_rows(
    root: Floats, fading: float, floor: float, x: Floats, y: Floats, trajectory: Trajectory
) -> None:
    coefficients, step = trajectory.coefficients, np.empty(len(root))
    for row in range(len(y)):
        prediction = dot(coefficients, x[row])
        finite = _rotate_in(root, fading, floor, x[row].copy(), y[row] - prediction, step)
        for i in range(len(root) - 1, -1, -1):
            step[i] = (step[i] - dot(root[i, i + 1 :], step[i + 1 :])) / root[i, i]
            coefficients[i] += step[i]
            finite &= isfinite(coefficients[i])
        if not finite:
            break
        record(trajectory, row, prediction, 1.0)
