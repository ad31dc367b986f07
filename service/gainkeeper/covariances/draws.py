"""A factor from draws alone.

A slow chain's path is nearly flat by chance, and a proposal of that shape would keep it so. The
sample covariance is therefore shrunk towards the covariance of the chain's jumps. Those follow the
last factor where the chain is slow, and they lie along every ridge.
"""

from math import exp
from typing import NamedTuple

import numpy as np

from gainkeeper.covariances.algebra import (
    SMALLEST_VARIANCE,
    diagonal,
    factor_from,
    filled,
    shrunk_factor,
    solve,
    spectrum,
    variances_of,
    whitened,
)
from gainkeeper.covariances.windows import DrawSums
from gainkeeper.numerics.arrays import Floats

_DIAGONAL_PRIOR_DRAWS = 5
"""The jumps count as so many effective draws, or as one per dimension if dense."""


class DrawsEstimate(NamedTuple):
    factor: Floats
    effective_draws: float
    """For the average direction."""
    fewest_effective_draws: float
    """For the slowest."""


def from_draws(window: DrawSums, last: Floats) -> DrawsEstimate:
    if window.moves < 2:
        return DrawsEstimate(last, 0, 0)
    covariance = filled(window.covariance(), last)
    jump = shrunk_factor(window.jumps / window.moves, last, window.moves)
    variances, _ = spectrum(covariance, jump)
    # The squared jumps between n independent draws sum to 2n variances.
    average, widest = float(variances.mean()), float(variances.max())
    effective, fewest = window.moves / (2 * average), window.moves / (2 * widest)

    prior = _prior(jump * average**0.5, last, covariance, fewest)
    weight = (len(last) if last.ndim == 2 else _DIAGONAL_PRIOR_DRAWS) / effective
    variances, axes = spectrum(covariance, prior)
    factor = factor_from((variances + weight) / (1 + weight), axes)
    return DrawsEstimate(_held(factor, last, window), effective, fewest)


def _prior(jump: Floats, last: Floats, covariance: Floats, effective_draws: float) -> Floats:
    """The factor `jump`, held near `last` at the size of the draws.

    Other operators may move some directions. The jumps are then far longer there than the last
    factor explains, and may be too few in the other directions to show a ridge.
    """
    size = float(diagonal(whitened(covariance, last)).mean())
    if last.ndim == 1:
        return np.asarray(np.minimum(jump, last * size**0.5))
    vectors, lengths, _ = np.linalg.svd(solve(last, jump))
    return factor_from((lengths**2).clip(size * exp(-effective_draws / 2), size), last @ vectors)


def _held(factor: Floats, last: Floats, window: DrawSums) -> Floats:
    """A coordinate that has not moved keeps its width."""
    moved = diagonal(window.scatter) > SMALLEST_VARIANCE
    ratios = np.where(moved, 1, np.sqrt(variances_of(last) / variances_of(factor)))
    return np.asarray((ratios * factor.T).T)
