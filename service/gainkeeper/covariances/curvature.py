"""A factor from the log densities of a walk's proposals, the rejected ones too.

They fit a quadratic long before the chain has crossed the target even once. Its inverse curvature
is averaged with the estimate from the draws, each by its precision. So a target that is not normal
ends with the covariance of its draws.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from gainkeeper.covariances.algebra import apply, factor_from, solve
from gainkeeper.covariances.draws import DrawsEstimate
from gainkeeper.numerics.arrays import Floats

LARGEST_DIMENSION = 40
"""A fit takes a time of the order of the sixth power of the dimension."""
_MOST_NUMBERS = 120_000
_LARGEST_CHANGE = log(4)
"""Of a variance in one fit, against their geometric mean."""
_PENALTIES = np.geomspace(1e-9, 1e3, 25)[:, None]


def coefficients(dimension: int) -> int:
    return dimension * (dimension + 3) // 2


def kept_evaluations(dimension: int, proposals: float) -> int:
    """Few at first, while the chain travels and the curvature changes."""
    unknown = coefficients(dimension)
    wanted = max(40, 2.5 * unknown, min(proposals / 8, 10 * unknown))
    return int(min(wanted, _MOST_NUMBERS / (dimension + 1)))


class _Fit(NamedTuple):
    hessian: Floats
    """Of minus the log density."""
    error: float
    """The standard error of an eigenvalue."""
    misfit: float
    """The share of the log densities' variation that the quadratic leaves."""


def from_curvature(evaluations: Floats, draws: DrawsEstimate, last: Floats) -> Floats:
    """Each row of `evaluations` is a point and then its log density."""
    dimension = len(last)
    best = evaluations[evaluations[:, -1].argmax()]
    offsets = evaluations - best
    if len(offsets) <= dimension + 3 or not np.median(offsets[:, -1]):
        return draws.factor
    fit = _fit(solve(last, offsets[:, :-1].T).T, offsets[:, -1])

    # Far from the mode a curvature may be negative. Its size still limits the step.
    curvatures, vectors = np.linalg.eigh(fit.hessian)
    logs = -np.log(np.hypot(curvatures, fit.error))
    size = logs.mean()
    logs = logs.clip(size - _LARGEST_CHANGE, size + _LARGEST_CHANGE)
    variance = (fit.error * np.exp(size)) ** 2 + fit.misfit
    weight = 1 / (1 + variance * draws.effective_draws / dimension)

    relative = solve(last, draws.factor)
    of_draws = apply(lambda values: np.log(values.clip(1e-300)), relative @ relative.T)
    logs, vectors = np.linalg.eigh(weight * (vectors * logs) @ vectors.T + (1 - weight) * of_draws)
    return factor_from(np.exp(logs), last @ vectors)


def _fit(points: Floats, heights: Floats) -> _Fit:
    """Ridge regression towards a round bowl, which is the last factor's shape.

    The penalty is the one of the highest marginal likelihood. Low points count less, because no
    quadratic holds far from the best point.
    """
    rows, dimension = points.shape
    weights = 1 / (1 + heights / np.median(heights)) ** 2
    first, second = np.triu_indices(dimension)
    units = np.where(first == second, 0.5, sqrt(0.5))
    bowl = np.column_stack([np.ones(rows), points, -(points**2).sum(axis=1) / 2]) * weights[:, None]
    terms = -points[:, first] * points[:, second] * units * weights[:, None]
    heights = heights * weights

    basis = np.linalg.qr(bowl).Q
    free_terms, left = terms - basis @ (basis.T @ terms), heights - basis @ (basis.T @ heights)
    strengths, vectors = np.linalg.eigh(free_terms.T @ free_terms)
    strengths, seen = strengths.clip(0), vectors.T @ (free_terms.T @ left)
    penalties, freedom = strengths.mean() * _PENALTIES, rows - bowl.shape[1]
    unexplained = left @ left - (seen**2 / (strengths + penalties)).sum(axis=1)
    unexplained = unexplained.clip(1e-12 * (left @ left))
    chosen = np.argmin(freedom * np.log(unexplained) + np.log1p(strengths / penalties).sum(axis=1))

    precisions, noise = strengths + penalties[chosen], unexplained[chosen] / freedom
    departures = vectors @ (seen / precisions)
    roundness = np.linalg.lstsq(bowl, heights - terms @ departures)[0][-1]
    upper = np.zeros((dimension, dimension))
    upper[first, second] = departures * units
    return _Fit(
        upper + upper.T + roundness * np.eye(dimension),
        sqrt(noise * np.mean(1 / precisions) * dimension / 2),
        noise * rows / (heights @ heights),
    )
