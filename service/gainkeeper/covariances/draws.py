"""A factor from draws alone.

A slow chain's path is nearly flat by chance, and a proposal of that shape would keep it so. The
sample covariance is therefore shrunk towards the covariance of the chain's jumps. Those follow the
last factor where the chain is slow, and they lie along every ridge.
"""

from typing import NamedTuple

from gainkeeper.covariances.algebra import factor_from, filled, shrunk_factor, spectrum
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
    jump = shrunk_factor(window.jumps / window.moves, last, window.moves)
    variances, axes = spectrum(filled(window.covariance(), last), jump)
    # The squared jumps between n independent draws sum to 2n variances.
    average, widest = float(variances.mean()), float(variances.max())
    effective = window.moves / (2 * average)
    weight = (len(last) if last.ndim == 2 else _DIAGONAL_PRIOR_DRAWS) / effective
    factor = factor_from((variances + weight * average) / (1 + weight), axes)
    return DrawsEstimate(factor, effective, window.moves / (2 * widest))
