"""Timing, and a row of the table."""

import statistics
import time
from typing import NamedTuple

ROUNDS = 5
ROUND_SECONDS = 0.6
MOST_CALLS = 20_000


class Row(NamedTuple):
    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self):
        figure = self.ours if self.theirs is None else self.ours / self.theirs
        goal = met = ""
        if self.at_least is not None:
            goal, met = f"≥ {self.at_least:.3g}", "yes" if figure >= self.at_least else "**no**"
        elif self.at_most is not None:
            goal, met = f"≤ {self.at_most:.3g}", "yes" if figure <= self.at_most else "**no**"
        beside = "" if self.theirs is None else f"{self.peer}: {spell(self.theirs)} {self.unit}"
        ratio = "" if self.theirs is None else f"{figure:.2f}"
        cells = self.work, f"{spell(self.ours)} {self.unit}", beside, ratio, goal
        return f"| {' | '.join(cells)} | {met} |"


def spell(number):
    return f"{float(f'{number:.3g}'):,.10g}"


def latencies(call, seconds=ROUND_SECONDS):
    found, deadline = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline and len(found) < MOST_CALLS:
        call()
        found.append(time.perf_counter() - start)
    return found


def rates(*calls):
    """Calls per second of each. They take turns, so that a slow spell of the machine hits all."""
    for call in calls:
        call()
        latencies(call, ROUND_SECONDS / 2)
    rounds = [[1 / statistics.fmean(latencies(call)) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def p99_ms(seconds):
    return 1e3 * statistics.quantiles(seconds, n=100, method="inclusive")[-1]
