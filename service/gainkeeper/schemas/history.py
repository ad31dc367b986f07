"""A run's past: thinned traces, and the events that broke into them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gainkeeper.schemas.base import ResponseModel, is_none
from gainkeeper.schemas.weights import WeightsHistory

EventKind = Literal["created", "resumed", "switched", "imported", "rewound", "frozen", "restarted"]


class Event(ResponseModel):
    """A change to the run other than a report."""

    kind: EventKind
    """What happened."""
    revision: int
    """The revision that it made."""
    time: datetime
    """When it happened."""
    message: str
    """What changed."""


class Trace(ResponseModel):
    """Points in the history of one part of a run, as equally long columns.

    The first 128 counts are all kept, and then 64 in every doubling. The last point is the present.
    """

    count: list[int]
    """An operator's proposals, or the observations of any other part."""
    revision: list[int]
    """The run's revision, which places the events among the points."""
    gain: list[float | None]
    """The gain of the next step; null where nothing was tuning."""
    value: list[list[float]]
    """The value's first 16 numbers; none while there is no value."""
    accepted: list[int]
    """An operator's accepted proposals so far; 0 for other parts."""
    acceptance: list[float | None]
    """An operator's accepted share of the proposals since the point before."""


class History(ResponseModel):
    """Traces by id, and events from oldest to newest."""

    name: str
    """The run's name."""
    revision: int
    """The run's present revision."""
    events: list[Event]
    """The last 200."""
    operators: dict[str, Trace]
    """Tuned values."""
    statistics: dict[str, Trace]
    """Running values."""
    regressions: dict[str, Trace]
    """Coefficients."""
    covariances: dict[str, Trace]
    """Variances."""
    weights: WeightsHistory | None = Field(None, exclude_if=is_none)
    """If they are tuned."""
