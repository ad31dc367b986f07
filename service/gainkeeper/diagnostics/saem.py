"""Signs of trouble in the columns of a SAEM trace, whether it is a live run's or a file's."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

import numpy as np

from gainkeeper.diagnostics import windows
from gainkeeper.diagnostics.windows import Window
from gainkeeper.gains.sums import total_gain
from gainkeeper.numerics.arrays import Floats, scaled_columns
from gainkeeper.schemas.gains import Schedule

_DRIFT_CHANCE = 0.002
_TRAVEL_CHANCE = 0.05
"""It can be large, since it counts only for a value that also left exploration's range."""
_NOISE_BLOCKS = 16
_WIDEST_GAP = 10
_GROWTH = 4.0
_NAMED = 8


class Sign(NamedTuple):
    code: str
    columns: list[int]
    """Those that show it, the clearest first."""
    evidence: str
    """What the first shows, and the names of the others."""


class Lag(NamedTuple):
    """Per column, by how much the observations exceeded the value."""

    mean: Floats
    scatter: Floats
    """Of one observation."""
    strength: Floats
    """Above 1 where the mean is more than noise."""


class SaemTrace:
    """Only the latter half of each phase is evidence: the first half is meant to move."""

    def __init__(
        self,
        exploration: Window,
        smoothing: Window,
        gain: Schedule,
        name_of: Callable[[int], str],
        *,
        tests: int,
        resolution: float,
        origin: int = 0,
    ) -> None:
        """The phases share the point between them. `gain` counts its steps from `origin`.

        Each of the `tests` is a chance of a false alarm. A change below `resolution`, as a share of
        the value, is taken for rounding.
        """
        self.smoothing, self.late, self.name_of = smoothing, smoothing.last(1 / 2), name_of
        self.explored = exploration.within_last(1 / 2)
        self._gain, self._origin = gain, origin
        self._tests, self._resolution = tests, resolution
        _, self._sizes = scaled_columns(np.vstack([self.explored.values, smoothing.values]))

    def sign(self, code: str, strength: Floats, evidence: Callable[[int], str]) -> Sign | None:
        """Of the columns whose `strength` is above 1."""
        columns = [c for c in np.argsort(-strength, kind="stable").tolist() if strength[c] > 1]
        if not columns:
            return None
        return Sign(code, columns, evidence(columns[0]) + _others(columns[1:], self.name_of))

    def _efforts(self, counts: windows.Counts) -> Floats:
        """The total gain between each count and the next."""
        ends = (counts - self._origin).tolist()
        return np.array([total_gain(self._gain, a, b - a) for a, b in pairwise(ends)])

    def _block_lags(self, blocks: Window, sizes: Floats) -> Floats:
        """A block's move over its total gain is the mean by which observations led the value."""
        efforts = self._efforts(blocks.counts)
        if efforts.min() < 1e-100:
            return np.zeros_like(blocks.values[1:])
        return np.diff(blocks.values / sizes, axis=0) / efforts[:, None]

    @cached_property
    def lag(self) -> Lag:
        _, sizes = scaled_columns(self.late.values)
        lags = self._block_lags(self.late.blocks(), sizes)
        # Under a gain of 1/k the value's own error is as large as that of the mean lag.
        strength = windows.one_sidedness(lags, _DRIFT_CHANCE / self._tests) / sqrt(2)
        strength[np.abs(lags.mean(axis=0)) < self._resolution] = 0
        scatter = lags.std(axis=0, ddof=int(len(lags) > 1)) * sqrt(self.late.length / len(lags))
        with np.errstate(over="ignore"):
            return Lag(lags.mean(axis=0) * sizes, scatter * sizes, strength)

    def still_drifting(self) -> Sign | None:
        def evidence(column: int) -> str:
            first, last = self.late.values[[0, -1], column]
            return (
                f"Over {self.late.span('iterations')} {self.name_of(column)} moved steadily from "
                f"{first:.6g} to {last:.6g}."
            )

        return self.sign("still_drifting", self.lag.strength, evidence)

    def oscillating(self, noisy: bool | windows.Flags) -> Sign | None:
        """Swings in cycles, ever wider swings, or any swings where the gain is `noisy`."""
        late = self.late
        if len(late.counts) < windows.FEWEST_POINTS:
            return None
        values, _ = scaled_columns(self.smoothing.values)
        residuals = windows.detrended(late.counts, values[-len(late.counts) :])
        spreads = residuals.std(axis=0)
        suspects = noisy | windows.is_cyclic(late.counts, residuals)
        earlier = values[-len(self.smoothing.last(7 / 8).counts) : -len(late.counts)]
        if len(earlier) >= windows.FEWEST_POINTS:
            suspects |= spreads > _GROWTH * earlier.std(axis=0)
        turns = np.zeros(len(spreads))
        for column in np.flatnonzero(suspects & (spreads > self._resolution)):
            turns[column] = windows.swings(residuals[:, column])

        def evidence(column: int) -> str:
            trace = late.values[:, column]
            return (
                f"Over {late.span('iterations')} {self.name_of(column)} swung up or down at least "
                f"{turns[column]:.0f} times, between {trace.min():.6g} and {trace.max():.6g}."
            )

        return self.sign("oscillating", turns, evidence)

    @cached_property
    def _scaled_noise(self) -> tuple[Floats, Floats]:
        """The scatter of one observation, and the mean lag times the root of its iterations.

        The scatter is that between neighbouring blocks, which a slow drift hardly raises.
        """
        blocks = self.smoothing.last(7 / 8).blocks(_NOISE_BLOCKS)
        lags, lengths = self._block_lags(blocks, self._sizes), np.diff(blocks.counts)
        squares = np.diff(lags, axis=0) ** 2 / (1 / lengths[1:] + 1 / lengths[:-1])[:, None]
        scatter = np.maximum(np.sqrt(squares.mean(axis=0)), self._resolution)
        return scatter, lengths @ lags / sqrt(blocks.length)

    @property
    def shows_exploration(self) -> bool:
        """Whether its points are many or close enough to show the range that it covered."""
        before = self.explored.counts
        if len(before) >= windows.FEWEST_POINTS:
            return True
        return bool(np.diff([*before, self.smoothing.counts[1]]).max() <= _WIDEST_GAP)

    def exploration_too_short(self) -> Sign | None:
        """Exploration that has arrived moves around the final value. One cut short only nears it.

        A few points can miss the value by chance, so it must also have moved by more than noise:
        since the middle of exploration, or during smoothing.
        """
        if not self.shows_exploration or len(self.smoothing.counts) < windows.FEWEST_POINTS:
            return None
        scatter, lead = self._scaled_noise
        explored, final = self.explored.values, self.smoothing.values[-1]
        lowest, highest = explored.min(axis=0), explored.max(axis=0)
        scaled = final / self._sizes
        outside = np.maximum(lowest / self._sizes - scaled, scaled - highest / self._sizes)
        # The squared gains of smoothing add up to under 2.
        travel = (scaled - explored[0] / self._sizes) / sqrt(self.explored.length + 2)
        critical = windows.critical_t(_TRAVEL_CHANCE / self._tests, _NOISE_BLOCKS)
        strength = np.maximum(np.abs(travel), np.abs(lead)) / scatter / critical

        def evidence(column: int) -> str:
            below = final[column] < lowest[column]
            nearest = f"no {'lower' if below else 'higher'} than"
            return (
                f"In the latter half of exploration {self.name_of(column)} went {nearest} "
                f"{(lowest if below else highest)[column]:.6g}, but it ended at "
                f"{final[column]:.6g}. It was still on its way when the gain began to fall, and "
                "may not have arrived."
            )

        return self.sign("exploration_too_short", strength * (outside > self._resolution), evidence)

    def remaining_noise(self) -> Floats:
        """About the standard deviation of the last value between seeds.

        It has two parts: the observations' noise, averaged; and the error that exploration left.
        Smoothing's gains add up to only a few steps of gain 1, so that error fades as much as
        exploration's autocorrelation does in those few steps. In a slow EM it is the larger part.
        """
        start, end = self.smoothing.counts[[0, -1]]
        earlier, last_gain = self._efforts(np.array([start, end - 1, end]))
        variance = self._scaled_noise[0] ** 2 * last_gain
        if (points := len(self.explored.counts)) >= windows.FEWEST_POINTS:
            spacing = self.explored.length / (points - 1)
            lag = min(max(1, round(earlier / spacing)), points // 4)
            values = self.explored.values / self._sizes
            # What came before the final value was first crossed is travel, not noise.
            above = self.explored.values > self.smoothing.values[-1]
            arrived = np.logical_or.accumulate(above != above[0])
            arrived[-windows.FEWEST_POINTS :] = True
            counted = arrived.sum(axis=0)
            centred = (values - values.mean(axis=0, where=arrived)) * arrived
            spread = np.maximum((centred**2).sum(axis=0), self._resolution**2) / counted
            # A short series understates its own autocorrelation, by about the second term.
            kept = ((centred[lag:] * centred[:-lag]).sum(axis=0) / spread + 2 * lag) / counted
            variance += spread * kept.clip(0, 1) ** (2 * earlier / (lag * spacing))
        remaining: Floats = np.sqrt(variance) * self._sizes
        return remaining


def _others(columns: Sequence[int], name_of: Callable[[int], str]) -> str:
    if not columns:
        return ""
    more = f" and {len(columns) - _NAMED:,} more" if len(columns) > _NAMED else ""
    return f" The same holds for {', '.join(map(name_of, columns[:_NAMED]))}{more}."
