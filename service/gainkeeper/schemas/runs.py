"""A run: its configuration, its snapshot and its responses."""

from datetime import datetime
from math import fsum
from typing import Final, Literal, get_args

from pydantic import Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import (
    Count,
    Id,
    Model,
    PerEstimate,
    PerOperator,
    PositiveCount,
    PositiveValue,
    ResponseModel,
    is_none,
)
from gainkeeper.schemas.covariances import (
    CovarianceConfig,
    CovarianceState,
    CovarianceView,
)
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.operators import (
    OperatorConfig,
    OperatorProgress,
    OperatorState,
    OperatorView,
    ScheduleConfig,
    ScheduleSettings,
)
from gainkeeper.schemas.regressions import (
    RegressionConfig,
    RegressionProgress,
    RegressionState,
    RegressionView,
)
from gainkeeper.schemas.statistics import (
    StatisticConfig,
    StatisticProgress,
    StatisticState,
    StatisticView,
)
from gainkeeper.schemas.weights import QuantityConfig, WeightsState, WeightsView

Mode = Literal["create", "resume", "either"]
OnChange = Literal["refuse", "switch"]
Rewind = Literal["own", "all"]
RunSort = Literal["name", "updated_at", "reports", "steps", "iterations", "progress"]
RunOrder = Literal["asc", "desc"]
Section = Literal["operators", "statistics", "regressions", "covariances"]
SECTIONS: Final[tuple[Section, ...]] = get_args(Section)


def cost_of_parts(model: Model) -> float:
    return fsum([part.cost() for name in SECTIONS for part in getattr(model, name).values()])


class RunConfig(Model):
    """What a run tunes and estimates. Every part is optional."""

    schedule: ScheduleConfig = Field(default_factory=ScheduleConfig)
    """Settings for all operators."""
    operators: list[OperatorConfig] = Field([], max_length=limits.OPERATORS)
    """Proposals to tune."""
    statistics: list[StatisticConfig] = Field([], max_length=limits.ESTIMATES)
    """SAEM's running statistics."""
    regressions: list[RegressionConfig] = Field([], max_length=limits.ESTIMATES)
    """Recursive linear estimates."""
    covariances: list[CovarianceConfig] = Field([], max_length=limits.ESTIMATES)
    """Proposal covariances to adapt."""
    quantities: list[QuantityConfig] = Field([], max_length=limits.QUANTITIES)
    """With `tune_weights`: what the sampler watches, in the order of its reports."""
    planned_steps: PositiveCount | None = None
    """The proposals of all operators in the whole run. From it follows how far each can travel."""

    def cost(self) -> float:
        return sum(part.cost() for section in SECTIONS for part in getattr(self, section))


class Origin(Model):
    """The run that a snapshot was taken from."""

    name: Id
    """Its name."""
    identity: Id
    """Its identity."""
    turn: Count = 0
    """Tells whether other chains have reported since."""


class Snapshot(Model):
    """A run's whole state. Keep one with each of the sampler's own saves."""

    format: Literal[1]
    """The version of this document's layout."""
    origin: Origin | None = Field(None, exclude_if=is_none)
    """With it, the snapshot cannot overwrite another run by mistake."""
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    """When the operators tune."""
    planned_steps: PositiveCount | None = None
    """How long the run will be."""
    reports: Count = 0
    """The reports and replays taken so far."""
    steps: Count = 0
    """The proposals of all operators so far."""
    delay_count: Count = 0
    """How much of the delay has passed."""
    operators: PerOperator[OperatorState] = {}
    """By id."""
    statistics: PerEstimate[StatisticState] = {}
    """By id."""
    regressions: PerEstimate[RegressionState] = {}
    """By id."""
    covariances: PerEstimate[CovarianceState] = {}
    """By id."""
    weights: WeightsState | None = Field(None, exclude_if=is_none)
    """If they are tuned."""

    def cost(self) -> float:
        return cost_of_parts(self) + (self.weights.cost() if self.weights else 0)


class Restore(Model):
    """What a sampler that restarts from its own save has in hand."""

    config: RunConfig
    """The configuration to continue with."""
    snapshot: Snapshot
    """The run's state at that save."""

    def cost(self) -> float:
        return self.config.cost() + self.snapshot.cost()


class Freeze(Model):
    """What should stop adapting. Name nothing to freeze all of it."""

    operators: list[Id] | None = Field(None, max_length=limits.OPERATORS)
    """Ids of operators."""
    covariances: list[Id] | None = Field(None, max_length=limits.ESTIMATES)
    """Ids of covariances."""
    weights: Literal[True] | None = None
    """True for the tuned weights."""


class Restart(Model):
    """The end of a warm-up window for operators under dual averaging."""

    operators: PerOperator[PositiveValue | None]
    """By id, the value to restart from; null for the operator's averaged value."""


class ChainView(ResponseModel):
    """An open chain."""

    sequence: int
    """The number of its last report; 0 before the first."""


class _RunAnswer(ResponseModel):
    name: str | None
    """The run's name; null when a configuration is only validated."""
    revision: int
    """Grows with every change to the run, a rewind included."""
    steps: int
    """The proposals of all operators so far."""
    chains: dict[str, ChainView]
    """The open chains. A report's response gives the writer's alone."""
    findings: list[Finding]
    """Warnings and notes."""
    weights: WeightsView | None = Field(None, exclude_if=is_none)
    """If they are tuned. A report's response has them only if the report had `watch`."""


class ReportAnswer(_RunAnswer):
    """The parts that a report touched, without their settings."""

    operators: dict[str, OperatorProgress]
    """By id. When the report starts or ends the run's tuning, every operator."""
    statistics: dict[str, StatisticProgress]
    """By id."""
    regressions: dict[str, RegressionProgress]
    """By id."""
    covariances: dict[str, CovarianceView]
    """By id."""


class RunView(_RunAnswer):
    """A run's progress and resolved settings."""

    identity: str | None
    """Tells this run from any other that has had its name; null when only validated."""
    writer: str | None = Field(None, exclude_if=is_none)
    """When a chain is opened: the token to send with its reports."""
    schedule: ScheduleSettings
    """When the operators tune."""
    delay_count: int
    """How much of the delay has passed."""
    planned_steps: int | None
    """How long the run will be."""
    iterations: int | None = None
    """The most observations of any statistic. Without statistics or operators, of any estimate.
    Otherwise null."""
    planned_iterations: int | None = None
    """How many of them the run will have."""
    operators: dict[str, OperatorView]
    """By id."""
    statistics: dict[str, StatisticView]
    """By id."""
    regressions: dict[str, RegressionView]
    """By id."""
    covariances: dict[str, CovarianceView]
    """By id."""


class RunSummary(ResponseModel):
    """A line in the list of runs."""

    name: str
    """The run's name."""
    identity: str
    """Tells this run from any other that has had its name."""
    revision: int
    """Grows with every change to the run."""
    reports: int
    """The reports and replays taken so far."""
    steps: int
    """The proposals of all operators so far."""
    planned_steps: int | None
    """How long the run will be."""
    iterations: int | None = None
    """The most observations of any statistic. Without statistics or operators, of any estimate.
    Otherwise null."""
    planned_iterations: int | None = None
    """How many of them the run will have."""
    updated_at: datetime
    """When it last changed."""


class RunPage(ResponseModel):
    """Runs in the order that was asked for."""

    runs: list[RunSummary]
    """One page of them."""
    next: str | None
    """Send this as `after` for the next page; null on the last."""
