"""A proposal's factor from a running covariance that may still be singular."""

import numpy as np

from gainkeeper.numerics.arrays import Floats

_SMALLEST_VARIANCE = 1e-290
_LEAST_SHRINKAGE = 1e-9


def proposal_factor(covariance: Floats, guess: Floats, moves: int) -> Floats:
    """Lower triangular for a matrix, standard deviations for a vector of variances.

    The guess counts as one move per dimension. It is blended into the correlations, and into the
    logarithms of the variances, so that a guess in the wrong units soon stops mattering.
    """
    trust = moves / (moves + len(guess))
    variances, guessed = _variances(covariance), _variances(guess)
    has_moved = variances > _SMALLEST_VARIANCE
    variances = np.where(has_moved, variances, guessed)
    deviations: Floats = np.sqrt(variances) ** trust * np.sqrt(guessed) ** (1 - trust)
    if covariance.ndim == 1:
        return deviations

    seen = _scaled(covariance, variances) * np.outer(has_moved, has_moved)
    blend = (1 - _LEAST_SHRINKAGE) * (trust * seen + (1 - trust) * _scaled(guess, guessed))
    np.fill_diagonal(blend, 1)
    return deviations[:, None] * np.linalg.cholesky(blend)


def _variances(covariance: Floats) -> Floats:
    return covariance if covariance.ndim == 1 else np.diagonal(covariance)


def _scaled(covariance: Floats, variances: Floats) -> Floats:
    deviations = np.sqrt(variances)
    return covariance / deviations / deviations[:, None]


def is_covariance(matrix: Floats, *, singular: bool) -> bool:
    """Whether it is symmetric and positive definite, or if `singular` at least semi-definite."""
    variances = _variances(matrix)
    has_moved = variances > _SMALLEST_VARIANCE
    if (variances < 0).any() or not (singular or has_moved.all()):
        return False
    if matrix.ndim == 1 or not has_moved.any():
        return True
    with np.errstate(over="ignore"):
        correlations = _scaled(matrix[np.ix_(has_moved, has_moved)], variances[has_moved])
    if np.abs(correlations).max() > 2 or not np.allclose(correlations, correlations.T):
        return False
    return bool(np.linalg.eigvalsh(correlations)[0] > (-_LEAST_SHRINKAGE / 2 if singular else 0))
