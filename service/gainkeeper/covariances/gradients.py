"""A factor from draws and gradients, after Seyboldt, Carlson and Carpenter (arXiv 2603.18845).

The covariance is the geometric mean of that of the draws and the inverse of that of the gradients.
For a normal target that is exact, from any draws that span the space. We take both from the jumps
of each chain and not from offsets to a mean, so chains that are still far apart can be pooled.
"""

from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from gainkeeper.covariances.algebra import SMALLEST_VARIANCE, apply, diagonal, factor_from
from gainkeeper.covariances.windows import DrawSums
from gainkeeper.numerics.arrays import Floats

_FEWEST_FOR_DENSE = 3
_LEAST_RIDGE = 1e-5
_RIDGE = 0.3
_THRESHOLD = 2.0


def first_factor(gradients: Floats, last: Floats) -> Floats:
    """Before the chain has moved, a steep coordinate is taken to be narrow."""
    steepest = np.nan_to_num(np.abs(gradients), nan=1).max(axis=0).clip(1, 1e20)
    return _in_form_of(last, steepest**-0.5)


def from_gradients(window: DrawSums, last: Floats) -> Floats:
    jumps, gradient_jumps, moves = window.jumps, window.gradient_jumps, window.moves
    assert gradient_jumps is not None
    if moves < 2:
        return last
    moved, turned = diagonal(jumps), diagonal(gradient_jumps)
    widths = np.where(
        np.minimum(moved, turned) > SMALLEST_VARIANCE,
        moved**0.25 / turned**0.25,
        np.where(moved > SMALLEST_VARIANCE, np.sqrt(moved / (2 * moves)), diagonal(last)),
    )
    if last.ndim == 1 or moves < _FEWEST_FOR_DENSE or not window.cross:
        return _in_form_of(last, widths)

    units = np.outer(widths, widths)
    variances, vectors = _geometric_mean(jumps / units, gradient_jumps * units, window)
    return factor_from(variances, widths[:, None] * vectors)


def _geometric_mean(jumps: Floats, gradients: Floats, window: DrawSums) -> tuple[Floats, Floats]:
    """Its eigenvalues and vectors, shrunk towards the identity as far as they are noise."""

    def square_root(values: ArrayLike) -> Floats:
        return np.asarray(np.sqrt(np.maximum(values, 0)))

    dimension, half = len(jumps), apply(square_root, jumps)
    # This is 0 if the gradients are linear in the draws, as a normal target's are.
    misfit = 1 + window.cross / square_root(np.linalg.eigvalsh(half @ gradients @ half)).sum()
    noise = max(misfit, 0) * dimension / window.moves

    ridge = (_LEAST_RIDGE + _RIDGE * noise) * abs(window.cross) / dimension * np.eye(dimension)
    half = apply(square_root, jumps + ridge)
    inner = apply(lambda values: values.clip(1e-300) ** -0.5, half @ (gradients + ridge) @ half)
    values, vectors = np.linalg.eigh(half @ inner @ half)
    logs = np.log(values)
    kept = square_root(logs**2 - (_THRESHOLD * sqrt(noise)) ** 2)
    return np.exp(np.copysign(kept, logs)), vectors


def _in_form_of(factor: Floats, deviations: Floats) -> Floats:
    return deviations if factor.ndim == 1 else np.diag(deviations)
