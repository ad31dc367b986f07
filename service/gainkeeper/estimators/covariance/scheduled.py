"""Haario's running covariance, under a schedule of gains."""

import numpy as np

from gainkeeper.covariances.adaptation import or_else
from gainkeeper.covariances.algebra import as_start, diagonal, root, shrunk_factor
from gainkeeper.errors import invalid
from gainkeeper.gains.checks import require_steps
from gainkeeper.gains.sequence import gains_after
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.numerics.thinning import marks
from gainkeeper.schemas.covariances import CovarianceState
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.gains import Schedule


@compiled()
def _fold(mean: Floats, covariance: Floats, gains: Floats, draws: Floats) -> None:
    """Haario, Saksman and Tamminen (2001), in the form that is exact for the gain 1/k.

    It works in place. A diagonal covariance comes as a single row.
    """
    dense = len(covariance) == len(mean)
    for row in range(len(gains)):
        gain, offset = gains[row], draws[row] - mean
        mean += gain * offset
        for i in range(len(covariance)):
            for j in range(len(mean)):
                product = offset[i if dense else j] * offset[j]
                covariance[i, j] = (1 - gain) * (covariance[i, j] + gain * product)


def factor_of(state: CovarianceState) -> Floats:
    return _factor(np.array(state.covariance), np.array(state.start), state.moves)


def _factor(covariance: Floats, start: Floats, moves: int) -> Floats:
    guess = root(start)
    return or_else(lambda: shrunk_factor(covariance, guess, moves), guess)


def update(
    state: CovarianceState, gain: Schedule, draws: Floats, path: FieldPath
) -> tuple[CovarianceState, dict[int, Floats]]:
    """Also gives the variances at the counts that the history keeps."""
    count = state.count + len(draws)
    require_steps(gain, count, path)
    gains = gains_after(gain, state.count, len(draws))
    mean = np.array(draws[0] if state.last_draw is None else state.mean)
    covariance, start, moves = np.array(state.covariance), np.array(state.start), state.moves
    earlier = np.vstack([state.last_draw or draws[0], draws[:-1]])
    moved = (draws != earlier).any(axis=1) & (gains > 0) & (gains < 1)

    # A gain of 1 discards all earlier draws. What they have shown becomes the guess.
    after_smaller = np.diff(gains == 1, prepend=False) & (gains == 1)
    renewals = set((state.count + np.flatnonzero(after_smaller)[-2:]).tolist())
    variances, done, kept = {}, 0, set(marks(state.count, count))
    for mark in sorted({*kept, *renewals, count}):
        rows = slice(done, done := mark - state.count)
        _fold(mean, np.atleast_2d(covariance), gains[rows], draws[rows])
        if len(fresh := np.flatnonzero(gains[rows] == 1)):
            moves, rows = 0, slice(rows.start + fresh[-1], done)
        moves += int(moved[rows].sum())
        if mark in kept:
            variances[mark] = diagonal(covariance).copy()
        if mark in renewals and moves:
            start = as_start(_factor(covariance, start, moves))
    if not (np.isfinite(covariance).all() and np.isfinite(mean).all()):
        raise invalid("overflow", path, "The covariance overflows a double. Rescale the draws.")
    after = state.replace(
        moves=min(count, moves),
        start=start.tolist(),
        mean=mean.tolist(),
        covariance=covariance.tolist(),
    )
    return after, variances
