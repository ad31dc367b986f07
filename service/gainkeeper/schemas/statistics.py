"""A running SAEM statistic: as configured, as stored, as reported on and as shown."""

from math import prod
from typing import Annotated

from pydantic import Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.arrays import Array, Observations, shape_of
from gainkeeper.schemas.base import (
    Count,
    Id,
    Model,
    PartState,
    PositiveCount,
    ResponseModel,
    is_none,
)
from gainkeeper.schemas.gains import Gain


class StatisticSettings(Model):
    gain: Gain
    """The schedule. Its gains must stay in [0, 1]."""
    average_from: PositiveCount | None = None
    """Polyak–Ruppert averaging: also keep the mean of the values from this iteration on."""


class StatisticLabels(Model):
    """These give the stored value no other meaning, so a resume may change them."""

    names: (
        Annotated[list[Id], Field(fail_fast=True, min_length=1, max_length=limits.ARRAY_NUMBERS)]
        | None
    ) = Field(None, exclude_if=is_none)
    """A name for each of its numbers, row by row. Findings, tables and plots use them."""
    planned_iterations: PositiveCount | None = Field(None, exclude_if=is_none)
    """How many observations it will take. Validation checks the schedule against that. In a run
    without operators, `planned_steps` is the default."""


class StatisticConfig(StatisticSettings, StatisticLabels):
    """A number or array that follows `S ← (1 − γ)·S + γ·observation`."""

    id: Id
    """Unique among the run's statistics."""
    start: Array | None = None
    """It may be left out only if the first gain above 0 is 1."""

    def cost(self) -> float:
        return 100


class StatisticState(StatisticSettings, StatisticLabels, PartState):
    """All that is stored about a statistic."""

    SETTINGS = tuple(StatisticSettings.model_fields)

    count: Count = 0
    """The number of observations so far."""
    value: Array | None
    """The running value; null until an observation or a start gives it one."""
    averaged_value: Array | None = None
    """The mean of the values since `average_from`."""
    averaged_count: Count = 0
    """How many values that mean holds."""

    def cost(self) -> float:
        return 100 + prod(shape_of(self.value)) + len(self.names or ())


class StatisticReport(Model):
    """Simulated statistics of consecutive iterations."""

    iteration: PositiveCount
    """The number of the first observation, from 1. It must be the next one."""
    observations: Observations
    """One number or array per iteration."""

    def cost(self) -> float:
        """Each observation may add a point to the history."""
        return 75 + 5 * len(self.observations)


class StatisticProgress(ResponseModel):
    """Where a statistic stands."""

    value: Array | None
    """The running value; null until an observation or a start gives it one."""
    averaged_value: Array | None = Field(None, exclude_if=is_none)
    """The mean of the values since `average_from`."""
    count: int
    """The number of observations so far."""
    next_gain: float | None
    """The gain of the next observation; null past the end of a list of gains."""


class StatisticView(StatisticProgress):
    """A statistic's progress and its settings."""

    gain: Gain
    """The schedule."""
    average_from: int | None
    """The iteration from which values are averaged."""
    names: list[str] | None = None
    """Of its numbers, row by row."""
    planned_iterations: int | None = None
    """How many observations it will take, if its own configuration says so."""
