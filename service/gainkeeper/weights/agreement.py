"""Whether the operators all keep the same distribution.

At equilibrium the jumps of an exact, reversible operator are symmetric, so ΣΔx / √ΣΔx² has tails no
heavier than a standard normal's. An operator that is not exact keeps pushing some quantity one way,
and the others push it back. Either side can score highest, so both are suspects.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.weights import Disagreement, WeightsState
from gainkeeper.weights.jumps import JumpSums

_FALSE_ALARMS_PER_ROUND = 0.001
_DRIFT = 4
"""A chain that has travelled this many times as far as diffusion would take it is in burn-in."""
_CIRCULATION = 3
"""A suspect has pushed this many times as far as the chain has moved."""
_BLAMED_SHARE = 0.8


def disagreements(
    state: WeightsState, jumps: JumpSums, chains: Sequence[Floats]
) -> Iterator[Disagreement]:
    """In the round that ends, with each chain's draws. The clearest comes first."""
    chains = [draws for draws in chains if len(draws) > 1]
    moved = jumps.squares > 0
    if not chains or not moved.any():
        return
    per_watched = (jumps.proposals / np.maximum(jumps.watched, 1))[:, None]
    travelled = sum(np.abs(draws[-1] - draws[0]) for draws in chains)
    diffusion = np.sqrt((per_watched * jumps.squares).sum(axis=0))
    if (travelled > _DRIFT * diffusion)[diffusion > 0].any():
        return

    scores = jumps.sums / np.sqrt(np.where(moved, jumps.squares, 1))
    pushes = per_watched * jumps.sums
    threshold = -NormalDist().inv_cdf(_FALSE_ALARMS_PER_ROUND / (2 * moved.sum()))
    significant = (np.abs(scores) > threshold) & (np.abs(pushes) > _CIRCULATION * travelled)
    strength = np.where(significant, np.abs(scores), 0)
    ids = np.array(list(state.probabilities))
    while strength.any():
        quantity = strength.max(axis=0).argmax()
        raising, lowering = (
            _pushing(sign * pushes[:, quantity], significant[:, quantity]) for sign in (1, -1)
        )
        yield Disagreement(
            quantity=state.quantities[quantity].id,
            raising=ids[raising].tolist(),
            lowering=ids[lowering].tolist(),
            score=strength.max(),
        )
        strength[raising + lowering] = 0


def _pushing(pushes: Floats, significant: np.ndarray) -> list[int]:
    """Those that push upwards: the significant ones, and the few that do most of it."""
    order = np.argsort(-pushes)[: np.count_nonzero(pushes > 0)]
    before = np.cumsum(pushes[order]) - pushes[order]
    blamed: list[int] = order[
        significant[order] | (before < _BLAMED_SHARE * pushes[order].sum())
    ].tolist()
    return blamed
