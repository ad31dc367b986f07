"""A window on one part's history, and the shapes that diagnostics look for in it."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.arrays import Floats, scaled_columns
from gainkeeper.numerics.thinning import Point

Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

FEWEST_POINTS = 8
"""For any judgement of a trace's spread."""

_BLOCKS = 8
_FEWEST_BLOCKS = 4
_FEWEST_TURNS = 3
_STEADY_GAIN = 0.8
_FEWEST_CYCLE_POINTS = 32
_MOST_CYCLE_POINTS = 256
_FEWEST_CYCLES = 3.5
_CYCLE_SHARE = 0.55
_FLIP_CHI_SQUARE = 20


class Window(NamedTuple):
    """Consecutive points as columns. `values` has a row per point."""

    counts: Counts
    gains: Floats
    values: Floats
    accepted: Counts

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Window":
        counts, gains, values, accepted = zip(*points, strict=True)
        gains_or_zeros = np.array([gain or 0.0 for gain in gains])
        return cls(np.array(counts), gains_or_zeros, np.array(values), np.array(accepted))

    @property
    def length(self) -> int:
        return int(self.counts[-1] - self.counts[0])

    def rows(self, which: slice | NDArray[np.intp]) -> "Window":
        return Window(*(column[which] for column in self))  # type: ignore[arg-type]

    def last(self, share: float) -> "Window":
        """The shortest ending that covers this share of the counts."""
        start = self.counts[-1] - ceil(share * self.length)  # Near 2^53, a float would round.
        first = np.searchsorted(self.counts, start, side="right")
        return self.rows(slice(max(0, int(first) - 1), None))

    def within_last(self, share: float) -> "Window":
        """The longest ending that covers no more than this share of the counts."""
        first = np.searchsorted(self.counts, self.counts[-1] - share * self.length)
        return self.rows(slice(int(first), None))

    def blocks(self, most: int = _BLOCKS) -> "Window":
        """The ends of blocks of about equal length.

        The scatter between long blocks measures noise even when it is autocorrelated.
        """
        ends = np.linspace(self.counts[0], self.counts[-1], most + 1)
        rows = np.interp(ends, self.counts, np.arange(len(self.counts)))
        return self.rows(np.unique(rows.round().astype(np.intp)))

    def gain_holds_up(self) -> bool:
        """Over the latter half of a run, as a constant gain or an exponent below 0.32 does."""
        return bool(self.gains[-1] >= _STEADY_GAIN * self.gains[0])

    def span(self, unit: str) -> str:
        return f"{unit} {self.counts[0] + 1:,} to {self.counts[-1]:,}"


def critical_t(chance: float, blocks: int = _BLOCKS) -> float:
    """The size of Student's t that the mean of so many blocks of noise exceeds with this chance."""
    from scipy.special import stdtrit

    return -float(stdtrit(blocks - 1, chance / 2))


def one_sidedness(blocks: Floats, chance: float) -> Floats:
    """Per column, Student's t of the mean over its critical value."""
    count = len(blocks)
    if count < _FEWEST_BLOCKS:
        return np.zeros(blocks.shape[1:])
    scaled, _ = scaled_columns(blocks)
    error = np.maximum(scaled.std(axis=0, ddof=1), 1e-12) / np.sqrt(count)
    ratio: Floats = np.abs(scaled.mean(axis=0)) / error / critical_t(chance, count)
    return ratio


def detrended(counts: Counts, values: Floats) -> Floats:
    """Each column less its least-squares line."""
    time = counts - counts.mean()
    centred = values - values.mean(axis=0)
    residuals: Floats = centred - np.outer(time, time @ centred / (time @ time))
    return residuals


def swings(column: Floats) -> int:
    """How often it crosses from well below its mean to well above, or back; 0 if only seldom."""
    centred = column - column.mean()
    sides = np.sign(centred[np.abs(centred) > centred.std() / 2])
    turns = int(np.count_nonzero(np.diff(sides)))
    return turns if turns >= _FEWEST_TURNS else 0


def is_cyclic(counts: Counts, residuals: Floats) -> Flags:
    """Per column, whether one frequency holds most of the variance.

    Autocorrelated noise has its power at the lowest frequencies, so those are left out.
    """
    if len(counts) < _FEWEST_CYCLE_POINTS:
        return np.zeros(residuals.shape[1], dtype=np.bool_)
    # The search costs the square of the points. In a sample, a fast cycle shows as a slower one.
    rows = np.linspace(0, len(counts) - 1, min(len(counts), _MOST_CYCLE_POINTS)).astype(np.intp)
    time, sample, points = counts[rows] - counts[0], residuals[rows], len(rows)
    cycles = np.arange(_FEWEST_CYCLES, points / 2, 0.25)
    waves = np.exp(2j * np.pi * np.outer(cycles, time / time[-1]))
    power = 2 * (np.abs(waves @ sample) ** 2).max(axis=0)
    cyclic: Flags = power > _CYCLE_SHARE * points * (sample**2).sum(axis=0)
    return cyclic | _flips(counts, residuals)


def _flips(counts: Counts, residuals: Floats) -> Flags:
    """Whether odd and even steps disagree. Differences take out the slow noise that hides it."""
    parity, steps = np.diff(counts % 2), np.diff(residuals, axis=0)
    flips: Flags = len(steps) * (parity @ steps) ** 2 > (
        _FLIP_CHI_SQUARE * (parity @ parity) * (steps**2).sum(axis=0)
    )
    return flips
