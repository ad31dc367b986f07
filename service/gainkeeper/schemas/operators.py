"""An operator: as configured, as stored, as reported on and as shown."""

from math import inf
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gainkeeper.schemas import limits
from gainkeeper.schemas.analysis import OperatorReach
from gainkeeper.schemas.arrays import Matrix
from gainkeeper.schemas.base import (
    Count,
    Id,
    Model,
    OpenProbability,
    PackedNumbers,
    PartState,
    PositiveCount,
    PositiveValue,
    Probability,
    ResponseModel,
    Rows,
    Value,
    Whole,
    is_none,
)
from gainkeeper.schemas.gains import Exponent
from gainkeeper.schemas.rules import Memory, OperatorGain
from gainkeeper.schemas.warmups import (
    ArrayMemory,
    ArrayReport,
    CovarianceMemory,
    DrawsReport,
    FactorProgress,
    Form,
    Length,
)

Scale = Literal["log", "logit", "identity"]
GainSource = Literal["operator", "schedule", "type", "fallback"]
Weight = Annotated[float, Field(ge=0, le=1e100)]


def _ascending(ends: list[float]) -> list[float]:
    if ends[0] > ends[1]:
        raise ValueError("Give the lower end first")
    return ends


def _matrix_cost(dimension: int | None, form: Form | None) -> int:
    return 0 if form is None else (dimension or 0) ** (2 if form == "dense" else 1)


class ScheduleSettings(Model):
    """When the operators of a run tune."""

    auto_optimize: bool = True
    """False counts proposals but tunes nothing."""
    auto_optimize_delay: Count = 0
    """How many proposals of tunable operators pass before tuning starts."""
    tune_until: Count | None = None
    """Tuning ends once the run's operators have made this many proposals between them."""


class ScheduleConfig(ScheduleSettings):
    """Settings for all operators. Give at most one of `gain_exponent`, `gain` and `transform`."""

    gain_exponent: Exponent | None = None
    """BEAST's `gainExponent`: the k-th tuned proposal has gain `(k + 1)^−exponent`."""
    gain: OperatorGain | None = None
    """Any gain."""
    transform: Literal["none", "sqrt", "log"] = "none"
    """BEAST's `transform`: `sqrt` is exponent 0.5, `log` is logarithmic, `none` is unset."""
    tune_weights: bool = False
    """Also tune how often each operator is picked. The run then needs `quantities`."""


class OperatorConfig(Model):
    """A proposal whose size is tuned towards a target acceptance."""

    id: Id
    """Unique among the run's operators."""
    type: Id | None = None
    """`random_walk`, `mala`, `hmc`, `nuts`, or a BEAST class. It supplies defaults for the rest."""
    value: Value | None = None
    """The start. Without one, here or from the type, the operator is counted but not tuned."""
    weight: Weight = 1
    """Its share of the proposals, relative to the other operators."""
    gain_exponent: Exponent | None = None
    """Overrides the schedule: the k-th tuned proposal has gain `(k + 1)^−exponent`."""
    gain: OperatorGain | None = None
    """Overrides the schedule with any gain."""
    target_acceptance: OpenProbability | None = None
    """The type's target by default, or 0.234."""
    scale: Scale | None = None
    """The scale that steps are taken on. The type's by default, or `log`."""
    lower: Value | None = None
    """The value never falls below this."""
    upper: Value | None = None
    """The value never rises above this."""
    optimize: bool = True
    """False counts its proposals but keeps its value."""
    tune_until: Count | None = None
    """Tuning ends once this operator has made this many proposals."""
    dimension: PositiveCount | None = None
    """How many coordinates a proposal moves. It picks the target of a `random_walk`."""
    covariance: Form | None = None
    """Gives the operator a covariance of its own, which is tuned with its value."""
    covariance_start: Matrix | None = None
    """A first guess at it: a matrix, or variances if diagonal. The identity by default."""
    size: Length | None = None
    """Makes it so many values, each tuned on its own. Its `proposals` then count sweeps."""
    values: Rows[PositiveValue] | None = None
    """With a `size`: a start for each, in place of one `value` for all."""
    integer: bool = False
    """For BEAST's delta exchanges on whole numbers: keeps the step from rounding to 0."""
    plausible_range: (
        Annotated[list[Value], Field(min_length=2, max_length=2), AfterValidator(_ascending)] | None
    ) = None
    """Where the right value may lie. Validation warns if the run cannot reach both ends."""
    tree_height: PositiveValue | None = None
    """For a subtree slide: the tree's expected height. With `taxa` it gives the likely size."""
    taxa: Annotated[int, Field(ge=2, le=10**9), Whole] | None = None
    """For a subtree slide: the number of tips."""

    def cost(self) -> float:
        return 100 + (self.size or 0) + _matrix_cost(self.dimension, self.covariance)


class OperatorState(PartState):
    """All that is stored about an operator. Its settings are resolved."""

    SETTINGS = (
        "gain",
        "type",
        "scale",
        "target_acceptance",
        "lower",
        "upper",
        "optimize",
        "tune_until",
        "size",
        "covariance_layout",
    )

    type: Id | None = None
    """The full name of its type."""
    weight: Weight = 1
    """Its share of the proposals."""
    gain: OperatorGain
    """The gain in use."""
    gain_source: GainSource
    """The level that the gain came from."""
    target_acceptance: OpenProbability
    """The acceptance that tuning aims at."""
    scale: Scale
    """The scale that steps are taken on."""
    lower: Value | None
    """The resolved lower bound; null if there is no value."""
    upper: Value | None
    """The resolved upper bound; null if there is no value."""
    optimize: bool = True
    """Whether tuning is switched on."""
    tune_until: Count | None = None
    """The number of its proposals at which tuning ends."""
    frozen: bool = False
    """Whether a freeze has ended its tuning."""
    value: Value | None
    """The tuned value; null if the operator is only counted."""
    proposals: Count = 0
    """All its proposals."""
    accepted: Count = 0
    """How many of them were accepted."""
    failed: Count = Field(0, exclude_if=lambda count: count == 0)
    """How many failed inside the operator, as far as a BEAST state file has told."""
    tuning_proposals: Count = 0
    """Its proposals since the delay, from which the gain is computed."""
    tuning_accepted: Count = 0
    """How many of those were accepted."""
    memory: Memory | None = None
    """What a reactive gain remembers; null before its first step."""
    acceptance_surplus: float = Field(
        0.0, ge=-2.0 * limits.COUNT, le=2.0 * limits.COUNT, exclude_if=lambda surplus: not surplus
    )
    """The sum of the acceptance probabilities minus `accepted`, for a target above 0.5."""
    covariance: CovarianceMemory | None = Field(None, exclude_if=is_none)
    """Its own covariance."""
    array: ArrayMemory | None = Field(None, exclude_if=is_none)
    """Its values, if it has a `size`. `value` is then their geometric mean."""

    @property
    def size(self) -> int | None:
        return self.array.size if self.array else None

    @property
    def covariance_layout(self) -> str | None:
        return f"{own.form}, of dimension {own.dimension}" if (own := self.covariance) else None

    @property
    def gain_exponent(self) -> float | None:
        return self.gain.exponent if self.gain.kind == "power" else None

    def cost(self) -> float:
        own = self.covariance
        return 100 + (self.size or 0) + (_matrix_cost(own.dimension, own.form) if own else 0)


class OperatorReport(Model):
    """What an operator's proposals since its last report came to."""

    proposals: Count
    """How many were made."""
    accepted: Count | None = None
    """How many were accepted. NUTS has no such count, and sends `mean_acceptance` alone."""
    mean_acceptance: Probability | None = None
    """The mean of `exp(min(log_alpha, 0))`. Without it, `accepted / proposals` is used."""
    value: Value | None = None
    """The value that they used. By default, the last one handed to this writer."""
    covariance: DrawsReport | None = None
    """For an operator with a covariance of its own."""
    array: ArrayReport | None = None
    """For an operator with a `size`, in place of `mean_acceptance` and `value`."""

    @model_validator(mode="after")
    def _accepts_no_more_than_proposed(self) -> Self:
        if self.accepted is None:
            if self.mean_acceptance is None and self.array is None:
                raise ValueError("Send `accepted`, `mean_acceptance` or both")
        elif self.accepted > self.proposals:
            raise ValueError(
                f"`accepted` is {self.accepted} but `proposals` is {self.proposals}. "
                "Count both since the last report"
            )
        return self

    def cost(self) -> float:
        learns = self.covariance is not None and self.covariance.draws is not None
        return inf if learns or self.array is not None else 25


class OperatorProgress(ResponseModel):
    """What a sampler needs to continue with an operator."""

    value: float | None
    """The value to propose with; null if the operator is only counted."""
    averaged_value: float | None = Field(None, exclude_if=is_none)
    """Dual averaging only: the value to use once warm-up ends."""
    tuning: bool
    """Whether its next report can move the value."""
    report_after: int
    """The lease: how many proposals the sampler may make before it reports."""
    proposals: int
    """All its proposals."""
    accepted: int
    """How many of them were accepted."""
    tuning_proposals: int
    """Its proposals since the delay, from which the gain is computed."""
    next_gain: float | None
    """The gain of its next tuned proposal; null if there will be none."""
    covariance: FactorProgress | None = Field(None, exclude_if=is_none)
    """Its own covariance."""
    values: PackedNumbers | None = Field(None, exclude_if=is_none)
    """With a `size`: the values to propose with. `value` is then their geometric mean."""


class OperatorView(OperatorProgress):
    """An operator's progress and its resolved settings."""

    type: str | None
    """The full name of its type."""
    gain: OperatorGain
    """The gain in use."""
    gain_exponent: float | None
    """The exponent, if the gain is a power."""
    gain_source: GainSource
    """The level that the gain came from."""
    target_acceptance: float
    """The acceptance that tuning aims at."""
    scale: Scale
    """The scale that steps are taken on."""
    lower: float | None
    """The value never falls below this."""
    upper: float | None
    """The value never rises above this."""
    weight: float
    """Its share of the proposals."""
    probability: float
    """Its weight over the total, or its tuned share where weights are tuned."""
    reach: OperatorReach | None = Field(None, exclude_if=is_none)
    """How far it can travel in the planned steps. Given when a configuration is loaded."""
