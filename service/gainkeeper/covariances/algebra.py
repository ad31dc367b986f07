"""Matrices of either form. A dense one has two axes, and a diagonal one is a vector.

A factor is lower triangular, or standard deviations.
"""

from collections.abc import Callable

import numpy as np

from gainkeeper.numerics.arrays import Floats

SMALLEST_VARIANCE = 1e-290
_ROUNDING = 1e-14
_AMPLE_MOVES = 20
"""Per dimension. From here on the draws speak for themselves."""


def scatter(rows: Floats, *, dense: bool) -> Floats:
    total: Floats = rows.T @ rows if dense else np.einsum("ij,ij->j", rows, rows)
    return total


def diagonal(matrix: Floats) -> Floats:
    return matrix if matrix.ndim == 1 else np.diagonal(matrix)


def variances_of(factor: Floats) -> Floats:
    return factor**2 if factor.ndim == 1 else np.asarray((factor**2).sum(axis=1))


def as_start(factor: Floats) -> Floats:
    """The factor's covariance, with enough on the diagonal that rounding leaves it a root."""
    if factor.ndim == 1:
        return factor**2
    return factor @ factor.T * (1 + _ROUNDING * len(factor) * np.eye(len(factor)))


def root(covariance: Floats) -> Floats:
    return np.asarray((np.sqrt if covariance.ndim == 1 else np.linalg.cholesky)(covariance))


def solve(factor: Floats, columns: Floats) -> Floats:
    from scipy.linalg import solve_triangular

    if factor.ndim == 1:
        return columns / factor
    return np.asarray(solve_triangular(factor, columns, lower=True, check_finite=False))


def whitened(matrix: Floats, factor: Floats) -> Floats:
    return solve(factor, solve(factor, matrix).T)


def apply(function: Callable[[Floats], Floats], symmetric: Floats) -> Floats:
    """A function of a dense matrix, through its eigenvalues."""
    values, vectors = np.linalg.eigh(symmetric)
    result: Floats = (vectors * function(values)) @ vectors.T
    return result


def spectrum(matrix: Floats, factor: Floats) -> tuple[Floats, Floats]:
    """The matrix's variances in units of the factor, and the axes along which they lie."""
    if matrix.ndim == 1:
        return whitened(matrix, factor), factor
    variances, vectors = np.linalg.eigh(whitened(matrix, factor))
    return variances.clip(0), factor @ vectors


def factor_from(variances: Floats, axes: Floats) -> Floats:
    """The inverse of `spectrum`. It never forms the matrix, where a ridge would be rounded away."""
    scaled: Floats = axes * np.sqrt(variances)
    if axes.ndim == 1:
        return scaled
    upper = np.asarray(np.linalg.qr(scaled.T, mode="r"))
    return np.asarray(np.tril(upper.T * np.sign(np.diagonal(upper))))


def filled(covariance: Floats, guess: Floats) -> Floats:
    """A coordinate that has not moved keeps the variance that the factor `guess` gives it."""
    missing = np.where(diagonal(covariance) > SMALLEST_VARIANCE, 0.0, variances_of(guess))
    return covariance + (missing if covariance.ndim == 1 else np.diag(missing))


def shrunk_factor(covariance: Floats, guess: Floats, moves: int) -> Floats:
    """The factor of a covariance that rests on few moves, and may be singular.

    It is shrunk towards the shape of the factor `guess` in the logarithms of its axes. So a ridge
    stays narrow, and a guess in the wrong units does no harm.
    """
    if moves == 0:
        return guess
    covariance = filled(covariance, guess)
    dense = covariance.ndim == 2
    enough = moves / (len(covariance) if dense else 1)
    trust = enough / (enough + 2)
    if enough >= _AMPLE_MOVES:
        deviations = np.sqrt(diagonal(covariance))
        guess, trust = np.diag(deviations) if dense else deviations, 1
    variances, axes = spectrum(covariance, guess)
    if dense:  # Few moves leave some directions out by chance.
        variances = variances + variances.mean() * max(_ROUNDING, 1 - enough / 3)
    logs = np.log(variances)
    return factor_from(np.exp(trust * logs + (1 - trust) * logs.mean()), axes)
