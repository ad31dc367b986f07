"""A run's stored points as traces."""

from array import array
from collections.abc import Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic_core import from_json

from gainkeeper.numerics.thinning import KEPT_NUMBERS
from gainkeeper.runs.state import PartKey, Run, count_of, parts
from gainkeeper.runs.views import present_points
from gainkeeper.schemas.history import Event, History, Trace
from gainkeeper.schemas.runs import SECTIONS, Section
from gainkeeper.weights import views as weights

_POINTS_PER_ANSWER = 100_000

PointRow = Sequence[Any]
"""The fields of a `Point`, and then the revision that recorded it."""


class TraceQuery(NamedTuple):
    """Which traces are asked for, and the most points in each."""

    section: Section | None
    key: str | None
    points: int

    def parts_of(self, run: Run) -> dict[PartKey, int]:
        """With each part's present count."""
        return {
            (section, key): count_of((section, key), part)
            for (section, key), part in parts(run.state)
            if self.section in (None, section) and self.key in (None, key)
        }

    def points_each(self, traces: int) -> int:
        return min(self.points, _POINTS_PER_ANSWER // max(1, traces))


class StoredHistory(NamedTuple):
    """What the store holds of a run's history, read at one moment."""

    run: Run
    events: list[Event]
    traces: dict[PartKey, str]
    """For the parts asked for: rows in JSON, in any order."""
    arrays: Mapping[tuple[PartKey, int], bytes] = {}
    """For diagnostics, by part and count: all the doubles of a value that its row cuts short."""


def rows_by_part(stored: StoredHistory) -> dict[PartKey, list[PointRow]]:
    """Each part's stored rows in order, and then its present."""
    present = present_points(stored.run)
    found: dict[PartKey, list[PointRow]] = {}
    for part, trace in stored.traces.items():
        (now,) = present[part]
        earlier = [row for row in from_json(trace) if row[0] < now.at]
        for row in earlier if stored.arrays else ():
            if numbers := stored.arrays.get((part, row[0])):
                row[2] = array("d", numbers)
        found[part] = [*sorted(earlier, key=itemgetter(0)), (*now, stored.run.revision)]
    return found


def history(stored: StoredHistory) -> History:
    traces: dict[str, Any] = {section: {} for section in SECTIONS}
    for (section, key), rows in rows_by_part(stored).items():
        traces[section][key] = _trace(rows, is_operator=section == "operators")
    run = stored.run
    tuned = run.state.weights and weights.history(run.state.weights, run.context().chains)
    return History(
        name=run.name, revision=run.revision, events=stored.events, weights=tuned, **traces
    )


def _trace(rows: Sequence[PointRow], *, is_operator: bool) -> Trace:
    counts, gains, values, accepted, revisions = map(list, zip(*rows, strict=True))
    acceptance = [
        (now - then) / (at - since) if is_operator and 0 <= now - then <= at - since else None
        for (since, then), (at, now) in pairwise(zip(counts, accepted, strict=True))
    ]
    return Trace.model_construct(
        count=counts,
        revision=revisions,
        gain=gains,
        value=[value[:KEPT_NUMBERS] for value in values],
        accepted=accepted,
        acceptance=[None, *acceptance],
    )
