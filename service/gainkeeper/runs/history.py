"""A run's stored points as traces."""

from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from gainkeeper.runs.state import PartKey, Run
from gainkeeper.runs.views import present_points
from gainkeeper.schemas.history import Event, History, Trace
from gainkeeper.schemas.runs import SECTIONS

_POINTS_PER_ANSWER = 100_000

Row = Sequence[Any]
"""The fields of a `Point`, and then the revision that recorded it."""


class Past(NamedTuple):
    """What the store holds of a run's history, read at one moment."""

    run: Run
    events: list[Event]
    traces: dict[PartKey, str]
    """For the parts asked for: rows in JSON, in any order. Text is cheap to send to a worker."""


def courses(past: Past) -> dict[PartKey, list[Row]]:
    """Each part's stored rows in order, and then its present."""
    present = present_points(past.run)
    found: dict[PartKey, list[Row]] = {}
    for part, trace in past.traces.items():
        (now,) = present[part]
        earlier = [row for row in from_json(trace) if row[0] < now.at]
        found[part] = [*sorted(earlier, key=itemgetter(0)), (*now, past.run.revision)]
    return found


def history(past: Past, most_points: int) -> History:
    """Traces are thinned to `most_points`, or to fewer if there are many traces."""
    most_points = min(most_points, _POINTS_PER_ANSWER // max(1, len(past.traces)))
    traces: dict[str, Any] = {section: {} for section in SECTIONS}
    for (section, key), course in courses(past).items():
        if len(course) > most_points:
            kept = np.linspace(0, len(course) - 1, most_points).astype(int)
            course = [course[index] for index in kept.tolist()]
        traces[section][key] = _trace(course, is_operator=section == "operators")
    return History(name=past.run.name, revision=past.run.revision, events=past.events, **traces)


def _trace(course: Sequence[Row], *, is_operator: bool) -> Trace:
    counts, gains, values, accepted, revisions = map(list, zip(*course, strict=True))
    acceptance = [
        (now - then) / (at - since) if is_operator and 0 <= now - then <= at - since else None
        for (since, then), (at, now) in pairwise(zip(counts, accepted, strict=True))
    ]
    return Trace.model_construct(
        count=counts,
        revision=revisions,
        gain=gains,
        value=values,
        accepted=accepted,
        acceptance=[None, *acceptance],
    )
