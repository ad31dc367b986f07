"""A run's stored points as traces."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from gainkeeper.runs.run import PartKey, Run
from gainkeeper.runs.views import present_points
from gainkeeper.schemas.history import Event, History, Trace
from gainkeeper.schemas.runs import SECTIONS
from gainkeeper.thinning import Point

_POINTS_PER_ANSWER = 100_000


class Past(NamedTuple):
    """What the store holds of a run's history, read at one moment."""

    run: Run
    events: list[Event]
    points: dict[PartKey, list[tuple[int, Point]]]
    """For the parts asked for: each point with the revision that recorded it."""


class StoredPast(NamedTuple):
    """The same as plain rows, which are cheap to read and to send to a worker."""

    run: Run
    events: list[Event]
    parts: list[PartKey]
    rows: Sequence[Any]
    """Section, id and revision, and then a point whose value is still JSON."""

    def decoded(self) -> Past:
        past = Past(self.run, self.events, {part: [] for part in self.parts})
        for section, key, revision, at, gain, value, accepted in self.rows:
            past.points[section, key].append(
                (revision, Point(at, gain, from_json(value), accepted))
            )
        return past


def courses(past: Past) -> dict[PartKey, list[tuple[int, Point]]]:
    """Each part's stored points, and then its present."""
    present = present_points(past.run)
    return {
        part: [*(entry for entry in stored if entry[1].at < now.at), (past.run.revision, now)]
        for part, stored in past.points.items()
        for now in present[part]
    }


def history(past: Past, most_points: int | None = None) -> History:
    """With `most_points`, traces are thinned to that many, or fewer if there are many traces."""
    run = past.run
    if most_points is not None:
        most_points = min(most_points, _POINTS_PER_ANSWER // max(1, len(past.points)))
    traces: dict[str, Any] = {section: {} for section in SECTIONS}
    for (section, key), course in courses(past).items():
        if most_points is not None and len(course) > most_points:
            course = [course[i] for i in np.linspace(0, len(course) - 1, most_points).astype(int)]
        traces[section][key] = _trace(course, is_operator=section == "operators")
    return History(name=run.name, revision=run.revision, events=past.events, **traces)


def _trace(course: Sequence[tuple[int, Point]], *, is_operator: bool) -> Trace:
    revisions, points = zip(*course, strict=True)
    acceptance = [
        (point.accepted - earlier.accepted) / (point.at - earlier.at)
        if is_operator and 0 <= point.accepted - earlier.accepted <= point.at - earlier.at
        else None
        for earlier, point in pairwise(points)
    ]
    counts, gains, values, accepted = map(list, zip(*points, strict=True))
    return Trace.model_construct(
        count=counts,
        revision=list(revisions),
        gain=gains,
        value=values,
        accepted=accepted,
        acceptance=[None, *acceptance],
    )
