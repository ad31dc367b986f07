"""Whether the operators all keep the same distribution.

At equilibrium the jumps of an exact, reversible operator are symmetric, so ΣΔx / √ΣΔx² has tails no
heavier than a standard normal's. An operator that is not exact keeps pushing some quantity one way,
and the others push it back. Either side can score highest, so both are suspects. The rounds' scores
are combined by Stouffer's method, because a round of quick steps sees too few jumps.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas import limits
from gainkeeper.schemas.weights import Disagreement, ScoreSums, WeightsState
from gainkeeper.weights.jumps import JumpSums

_FALSE_ALARMS_PER_ROUND = 0.003
_DRIFT = 4
"""A chain that has travelled this many times as far as diffusion would take it is in burn-in."""
_SETTLED = 0.5
"""Beyond this part of that distance a quantity may still drift, and its scores are not kept."""
_LARGEST_SCORE = 1e9
_CIRCULATION = 3
"""A suspect has pushed this many times as far as the chain has moved."""
_BLAMED_SHARE = 0.8


def examined(state: WeightsState, jumps: JumpSums, chains: Sequence[Floats]) -> WeightsState:
    """With the evidence of the round that ends, from its jumps and each chain's draws."""
    travelled = sum(np.abs(draws[-1] - draws[0]) for draws in chains if len(draws))
    per_watched = (jumps.proposals / np.maximum(jumps.watched, 1))[:, None]
    diffusion = np.sqrt((per_watched * jumps.squares).sum(axis=0))
    if not diffusion.any() or (travelled > _DRIFT * diffusion)[diffusion > 0].any():
        return state.replace(scores=ScoreSums())

    spreads, rounds = np.sqrt(jumps.squares), state.scores.rounds + 1
    sums = np.zeros(spreads.shape)
    sums.flat[state.scores.places] = state.scores.sums
    sums += (jumps.sums / np.where(spreads, spreads, np.inf)).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    pushes = per_watched * spreads * sums / rounds
    threshold = -NormalDist().inv_cdf(_FALSE_ALARMS_PER_ROUND / (2 * np.count_nonzero(spreads)))
    scores = np.abs(sums) / np.sqrt(rounds)
    significant = (scores > threshold) & (np.abs(pushes) > _CIRCULATION * travelled)

    known = list(state.disagreements)
    for found in _disagreements(state, np.where(significant, scores, 0), pushes):
        if not suspects([found]) <= suspects(known) and len(known) < limits.DISAGREEMENTS:
            known.append(found)
    lasting = np.where(travelled > _SETTLED * diffusion, 0, sums).ravel()
    places = np.argsort(-np.abs(lasting))[: min(limits.KEPT_SCORES, np.count_nonzero(lasting))]
    kept = ScoreSums(rounds=rounds, places=places.tolist(), sums=lasting[places].tolist())
    return state.replace(scores=kept, disagreements=known)


def suspects(found: Sequence[Disagreement]) -> set[str]:
    return {key for each in found for key in (*each.raising, *each.lowering)}


def _disagreements(state: WeightsState, strength: Floats, pushes: Floats) -> Iterator[Disagreement]:
    """The clearest comes first. `strength` is a score where that is significant, and else 0."""
    significant = strength > 0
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
