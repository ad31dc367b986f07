"""Sums over the latest draws. Two windows are kept, and each ends 1.5 times as late as the last.

So they hold between a third and five ninths of all draws, and a burn-in is forgotten completely.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gainkeeper.covariances.algebra import scatter
from gainkeeper.numerics.arrays import Floats

_SHORTEST = 4
_LARGEST_GRADIENT = 1e100


class DrawSums(NamedTuple):
    """The fields of `WindowMemory`."""

    draws: int
    mean: Floats
    scatter: Floats
    moves: int
    jumps: Floats
    gradient_jumps: Floats | None
    cross: float

    def covariance(self) -> Floats:
        return self.scatter / self.draws


class Steps(NamedTuple):
    """Draws, each with the jump that led to it in its own chain; 0 where that is not known."""

    draws: Floats
    jumps: Floats
    gradient_jumps: Floats | None

    def rows(self, which: slice) -> "Steps":
        gradients = None if self.gradient_jumps is None else self.gradient_jumps[which]
        return Steps(self.draws[which], self.jumps[which], gradients)


def steps_of(draws: Floats, gradients: Floats | None, chains: int, *, continues: bool) -> Steps:
    """See `DrawsReport` for the order of the rows."""

    def jumps_of(rows: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(rows - np.concatenate([rows[:chains], rows[:-chains]]))

    steps = Steps(draws, jumps_of(draws), None if gradients is None else jumps_of(gradients))
    if steps.gradient_jumps is not None:
        unusable = ~(np.abs(steps.gradient_jumps) < _LARGEST_GRADIENT).all(axis=1)
        steps.jumps[unusable] = 0
        steps.gradient_jumps[~steps.jumps.any(axis=1)] = 0
    return steps.rows(slice(chains if continues else 0, None))


def add(windows: Sequence[DrawSums], count: int, steps: Steps, *, dense: bool) -> list[DrawSums]:
    """The windows after more steps, given how many draws came before them."""
    windows, done = list(windows), 0
    while done < len(steps.draws):
        held = windows[-1].draws if windows else 0
        began = count + done - held
        if not windows or (room := max(_SHORTEST, began // 2) - held) <= 0:
            part = steps.rows(slice(done, done + max(_SHORTEST, (count + done) // 2)))
            windows = [*windows[-1:], _summed(part, dense)]
        else:
            part = steps.rows(slice(done, done + room))
            windows[-1] = merged([windows[-1], _summed(part, dense)])
        done += len(part.draws)
    return windows


def _summed(steps: Steps, dense: bool) -> DrawSums:
    draws, jumps, gradients = steps
    # Measured from the first draw, a constant column has exactly no variance.
    offsets = draws - draws[0]
    shift = offsets.mean(axis=0)
    return DrawSums(
        len(draws),
        draws[0] + shift,
        scatter(offsets - shift, dense=dense),
        int(jumps.any(axis=1).sum()),
        scatter(jumps, dense=dense),
        None if gradients is None else scatter(gradients, dense=dense),
        0.0 if gradients is None else float(np.vdot(jumps, gradients)),
    )


def merged(windows: Sequence[DrawSums]) -> DrawSums:
    """Of one or two windows, by Chan, Golub and LeVeque's formula."""
    if len(windows) == 1:
        return windows[0]
    old, new = windows
    draws, gap = old.draws + new.draws, new.mean - old.mean
    between = scatter(gap[None], dense=old.scatter.ndim == 2) * (old.draws * new.draws / draws)
    gradient_jumps = None
    if old.gradient_jumps is not None and new.gradient_jumps is not None:
        gradient_jumps = old.gradient_jumps + new.gradient_jumps
    return DrawSums(
        draws,
        old.mean + gap * (new.draws / draws),
        old.scatter + new.scatter + between,
        old.moves + new.moves,
        old.jumps + new.jumps,
        gradient_jumps,
        old.cross + new.cross,
    )
