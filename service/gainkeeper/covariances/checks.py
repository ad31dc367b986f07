"""Whether a matrix that a user gives is a covariance, and if not, which entry is at fault."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gainkeeper.covariances.algebra import SMALLEST_VARIANCE, diagonal
from gainkeeper.errors import error
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.arrays import shape_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.warmups import Form

_ROUNDING = 1e-9
_LARGEST_VARIANCE = 1e290


def layout_of(dimension: int, form: Form) -> list[int]:
    return [dimension] * (2 if form == "dense" else 1)


def identity(dimension: int, form: Form) -> Floats:
    return np.eye(dimension) if form == "dense" else np.ones(dimension)


def check_covariance(
    given: Any, dimension: int, form: Form, path: FieldPath, *, singular: bool = False
) -> Iterator[Finding]:
    """It must be symmetric and positive definite, or if `singular` at least semi-definite."""
    if shape_of(given) != (wanted := layout_of(dimension, form)):
        message = f"A {form} one has the shape {wanted}, not {shape_of(given)}."
        yield error("wrong_shape", path, message)
    elif flaw := _flaw(np.array(given, float), singular):
        yield error("not_positive_definite", path, flaw)


def _flaw(matrix: Floats, singular: bool) -> str | None:
    variances = diagonal(matrix)
    fits = (variances > SMALLEST_VARIANCE) & (variances < _LARGEST_VARIANCE)
    if len(wrong := np.flatnonzero(variances < 0 if singular else ~fits)):
        place = f"[{wrong[0]}]" * matrix.ndim
        return f"The variance {place} is {variances[wrong[0]]:g}. Give one from 1e-290 to 1e290."
    kept = np.flatnonzero(variances > SMALLEST_VARIANCE)
    if matrix.ndim == 1 or not len(kept):
        return None

    deviations = np.sqrt(variances[kept])
    with np.errstate(over="ignore"):
        correlations = (matrix[np.ix_(kept, kept)] / deviations / deviations[:, None]).clip(-2, 2)
    if len(uneven := np.argwhere(~np.isclose(correlations, correlations.T))):
        row, column = kept[uneven[0]]
        return (
            f"The entry [{row}][{column}] is {matrix[row, column]:g}, but [{column}][{row}] is "
            f"{matrix[column, row]:g}. Give a symmetric matrix."
        )
    from scipy.linalg.lapack import dpotrf

    allowance = _ROUNDING if singular else -1e-15 * len(kept)
    if failed_at := dpotrf(correlations + allowance * np.eye(len(kept)), lower=1)[1]:
        return (
            f"Row [{kept[failed_at - 1]}] correlates too strongly with the rows before it, so the "
            "matrix is not positive definite. Use a longer pilot run, or add to the diagonal."
        )
    return None
