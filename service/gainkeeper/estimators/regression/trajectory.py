"""What every method's loop records as it goes through a report's rows.

`dot` and `record` also run compiled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.thinning import KEPT_NUMBERS


class Trajectory(NamedTuple):
    coefficients: Floats
    """The estimate, updated in place."""
    predictions: Floats
    """One per row. They stay NaN from the first row that overflowed."""
    places: NDArray[np.int64]
    """Per row: where the history keeps its result, or −1."""
    kept_coefficients: Floats
    kept_multipliers: Floats


def empty_trajectory(coefficients: list[float], rows: int, kept_rows: list[int]) -> Trajectory:
    places = np.full(rows, -1, dtype=np.int64)
    places[kept_rows] = range(len(kept_rows))
    kept = np.empty((len(kept_rows), min(len(coefficients), KEPT_NUMBERS)))
    return Trajectory(
        np.array(coefficients), np.full(rows, np.nan), places, kept, np.empty(len(kept))
    )


def record(trajectory: Trajectory, row: int, prediction: float, multiplier: float) -> None:
    trajectory.predictions[row] = prediction
    place = trajectory.places[row]
    if place >= 0:
        trajectory.kept_multipliers[place] = multiplier
        for i in range(trajectory.kept_coefficients.shape[1]):
            trajectory.kept_coefficients[place, i] = trajectory.coefficients[i]


def dot(left: Floats, right: Floats) -> float:
    """Summed in order: the bits of BLAS's sum depend on the processor and on alignment."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
