"""Tuned weights, as a running sampler holds them."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import isfinite, sqrt
from time import perf_counter
from typing import Any

from gainkeeper.client.errors import GainkeeperError
from gainkeeper.client.live_operator import LiveOperator
from gainkeeper.client.recorder import Recorder
from gainkeeper.schemas.runs import ReportAnswer, RunView
from gainkeeper.schemas.weights import WeightsView

_GOLDEN_TURN = (sqrt(5) - 1) / 2
"""Turning by it spreads each operator's proposals evenly, which mixes faster than chance."""
_LARGEST_JUMP = 1e90


@dataclass(slots=True)
class _Sums:
    proposals: int = 0
    seconds: float = 0
    watched: int = 0
    sums: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    products: dict[tuple[int, int], float] = field(default_factory=lambda: defaultdict(float))

    def add(self, before: list[float], after: list[float], paired: frozenset[int]) -> None:
        self.watched += 1
        earlier: list[tuple[int, float]] = []
        for place, (old, new) in enumerate(zip(before, after, strict=True)):
            if 0 < abs(change := new - old) < _LARGEST_JUMP:
                self.sums[place] += change
                self.products[place, place] += change * change
                if place in paired:
                    for other, its_change in earlier:
                        self.products[place, other] += change * its_change
                    earlier.append((place, change))

    def report(self, paired: frozenset[int]) -> dict[str, Any]:
        moved = sorted(self.sums)
        rows = [place for place in moved if place in paired]
        return {
            "proposals": self.proposals,
            "seconds": self.seconds,
            "watched": self.watched,
            "moved": moved,
            "sums": [self.sums[place] for place in moved],
            "squares": [self.products[place, place] for place in moved],
            "products": [self.products[a, b] for row, a in enumerate(rows) for b in rows[:row]],
        }


@dataclass(slots=True)
class _Watched:
    """Empty to other reports until it is due, since taking it in is heavy work for the service."""

    round: int
    paired: frozenset[int]
    operators: dict[str, _Sums] = field(default_factory=lambda: defaultdict(_Sums))
    trace: list[list[float | None]] = field(default_factory=list)
    steps: int = 0
    watch_seconds: float = 0
    due: bool = False

    def __bool__(self) -> bool:
        return self.due


class LiveWeights(Recorder[_Watched]):
    """Made by `LiveRun.watch`. Call `pick` before every proposal."""

    progress: WeightsView
    """The service's last word: probabilities, each quantity's ESS, and the expected gain."""

    def __init__(
        self,
        read: Callable[[], Iterable[float]],
        progress: WeightsView,
        operators: Mapping[str, LiveOperator],
        lease_ended: Callable[[], None],
    ) -> None:
        self._read, self._operators, self._lease_ended = read, operators, lease_ended
        self._follow(progress)
        super().__init__()
        self._turn, self._steps, self._began = 0.0, 0, 0.0
        self._last: _Sums | None = None
        self._before: list[float] | None = None

    def pick(self) -> LiveOperator:
        """The operator to propose with. The time until the next call counts as its cost."""
        if (last := self._last) is not None:
            self._last = None
            self._end_step(last)
        self._turn = (self._turn + _GOLDEN_TURN) % 1
        key, batch = self._ids[bisect(self._limits, self._turn)], self._batches[-1]
        self._last, self._before = batch.operators[key], None
        self._began = perf_counter()
        if self._last.proposals % self.progress.watch_every[key] == 0:
            self._before = self._values()
            batch.watch_seconds += self._lap()
        return self._operators[key]

    def _end_step(self, sums: _Sums) -> None:
        batch = self._batches[-1]
        sums.seconds += self._lap()
        sums.proposals += 1
        batch.steps += 1
        self._steps += 1
        if self._before is not None:
            sums.add(self._before, self._values(), batch.paired)
            batch.watch_seconds += self._lap()
        if self._steps % self.progress.trace_every == 0:
            batch.trace.append([value if isfinite(value) else None for value in self._values()])
        if batch.steps % self.progress.report_after == 0:
            batch.due = True
            self._lease_ended()

    def _values(self) -> list[float]:
        values = list(map(float, self._read()))
        if len(values) != (wanted := len(self.progress.quantities)):
            message = f"The watched function gave {len(values)} numbers for {wanted} quantities."
            raise GainkeeperError(f"{message} Return one for each, in the configured order.")
        return values

    def _lap(self) -> float:
        began, self._began = self._began, perf_counter()
        return self._began - began

    def _follow(self, progress: WeightsView) -> None:
        self.progress, self._ids = progress, list(progress.probabilities)
        self._limits = list(accumulate(progress.probabilities.values()))[:-1]

    def _finish(self) -> None:
        self._last, self._batches[-1].due = None, self._batches[-1].steps > 0

    def _new_batch(self) -> _Watched:
        return _Watched(self.progress.round, frozenset(self.progress.paired))

    def _write(self, batches: Sequence[_Watched], report: dict[str, Any]) -> None:
        batch = batches[-1]  # An earlier one was in a report that the service refused.
        report["watch"] = {
            "round": batch.round,
            "operators": {key: sums.report(batch.paired) for key, sums in batch.operators.items()},
            "trace": batch.trace or None,
            "watch_seconds": batch.watch_seconds,
        }

    def _adopt(self, response: ReportAnswer | RunView) -> None:
        if response.weights:
            self._follow(response.weights)
            if not self._batches[-1].operators:
                self._batches[-1] = self._new_batch()
        self._lap()  # Waiting for the service is no operator's cost.

    def _save(self) -> None:
        """Times do not repeat, so a chain that goes on from a checkpoint just measures anew."""

    def _load(self, checkpoint: Mapping[str, Any], *, switched: bool) -> None:
        pass
