"""How fast each quantity would mix under any weights, predicted from one round's jumps.

With C the covariance of the quantities and A(w) = Σ w·½·E[Δx·Δxᵀ] over the operators, quantity q
has an autocorrelation time of at least about 2·(C·A⁻¹·C)_qq / C_qq. That is the variational bound
over linear functions of the quantities, so it sees a slow ridge, which single jump sizes miss.
For a quantity that is not paired, the bound is over its own multiples: 2·C_qq / A_qq.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.arrays import Floats
from gainkeeper.weights.jumps import JumpSums

_COLLINEAR = 1e-8
_LARGEST_JUMP = 1e12
"""In variances. Larger ones say nothing more, and could overflow."""


class Mixing:
    def __init__(
        self,
        draws: Floats,
        jumps: JumpSums,
        usable: NDArray[np.bool_],
        paired: list[int],
        present: Floats,
        longest: float,
    ) -> None:
        """The round ran at the weights `present`, and its longest time was `longest` steps."""
        self._is_paired = np.isin(np.flatnonzero(usable), paired)
        draws = draws[:, usable]
        deviations = draws.std(axis=0)
        standard = ((draws - draws.mean(axis=0)) / deviations)[:, self._is_paired]
        variances, axes = np.linalg.eigh(standard.T @ standard / len(draws))
        variances, axes = variances[variances > _COLLINEAR], axes[:, variances > _COLLINEAR]
        self._loadings = (axes * np.sqrt(variances)).T

        halves = 0.5 / np.maximum(jumps.watched, 1)
        scales = deviations[self._is_paired]
        products = jumps.products[:, usable[paired]][:, :, usable[paired]]
        products = _bounded(products * halves[:, None, None], np.outer(scales, scales))
        whitening = axes / np.sqrt(variances)
        self._products = _nearest_semidefinite(whitening.T @ products @ whitening)
        squares = _bounded(jumps.squares[:, usable] * halves[:, None], deviations**2)
        self._squares = squares[:, ~self._is_paired]
        self._present, self._unseen = present, 1 / (4 * longest)

    def times(self, weights: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """In steps, for each usable quantity; and from factors a, the gradient of Σ a·log(time).

        A direction that no watched jump moved still mixes, by operators that we do not know. Its
        rate follows a harmonic mean of all the weights, so that starving any operator has a price.
        """
        ratios = self._present / weights
        harmonic = 1 / (self._present @ ratios)
        unseen, unseen_slopes = self._unseen * harmonic, self._unseen * (harmonic * ratios) ** 2
        joint = np.tensordot(weights, self._products, 1) + unseen * np.eye(len(self._loadings))
        solved = np.linalg.solve(joint, self._loadings)
        single = weights @ self._squares + unseen
        times = np.empty(len(self._is_paired))
        times[self._is_paired] = 2 * (self._loadings * solved).sum(axis=0)
        times[~self._is_paired] = 2 / single

        def gradient(factors: Floats) -> Floats:
            of_joint = (solved * (2 * factors / times)[self._is_paired]) @ solved.T
            of_single = factors[~self._is_paired] / single
            of_unseen = np.trace(of_joint) + of_single.sum()
            slopes: Floats = np.tensordot(self._products, of_joint, 2) + self._squares @ of_single
            return -slopes - of_unseen * unseen_slopes  # type: ignore[no-any-return]

        return times, gradient


def _bounded(sums: Floats, variances: Floats) -> Floats:
    return np.clip(sums, -_LARGEST_JUMP * variances, _LARGEST_JUMP * variances) / variances


def _nearest_semidefinite(matrices: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    nearest: Floats = (vectors * values.clip(min=0)[:, None, :]) @ vectors.transpose(0, 2, 1)
    return nearest
