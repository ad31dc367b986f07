"""Gain schedules, and the stateless requests about them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, model_validator
from pydantic_core import PydanticCustomError

from gainkeeper.schemas import limits
from gainkeeper.schemas.arrays import Array, Observations
from gainkeeper.schemas.base import (
    Count,
    ListOrObject,
    Model,
    PositiveCount,
    Probability,
    ResponseModel,
    Whole,
    is_none,
)
from gainkeeper.schemas.findings import Finding

_LARGEST_GAIN = 1e12


def _in_unit_interval(exponent: float) -> float:
    if not 0 < exponent <= 1:
        effect = "the total gain is finite" if exponent > 1 else "the gain never shrinks"
        raise PydanticCustomError(
            "exponent_out_of_range",
            "With this exponent {effect}. Use one in (0, 1]; 0.6 is the usual choice",
            {"effect": effect},
        )
    return exponent


Exponent = Annotated[
    float,
    AfterValidator(_in_unit_interval),
    Field(json_schema_extra={"exclusiveMinimum": 0, "maximum": 1}),
]
Factor = Annotated[float, Field(ge=1 / _LARGEST_GAIN, le=_LARGEST_GAIN)]


class PowerGain(Model):
    """`min(cap, scale / (k + offset)^exponent)`, for k from 1."""

    kind: Literal["power"]
    exponent: Exponent
    """In (0.5, 1] both Robbins–Monro sums hold. At or below 0.5 the value may not converge."""
    scale: Factor = Field(1, exclude_if=lambda scale: scale == 1)
    """Multiplies every gain."""
    offset: float = Field(0, ge=0, le=limits.COUNT, exclude_if=lambda offset: offset == 0)
    """Added to the step number. BEAST's is 1."""
    cap: Factor | None = Field(None, exclude_if=is_none)
    """No gain is larger than this."""


class ConstantGain(Model):
    """The same gain at every step."""

    kind: Literal["constant"]
    value: Probability
    """In (0, 1]. A phase that has `steps` may also use 0."""


class LogarithmicGain(Model):
    """`1 / ln(k + offset)`, for k from 1."""

    kind: Literal["logarithmic"]
    offset: float = Field(2, ge=1e-6, le=limits.COUNT)
    """Added to the step number. BEAST's is 2."""


class ListedGain(Model):
    """Gains given one by one. Past the last an operator stops tuning; all else is refused."""

    kind: Literal["values"]
    values: Annotated[
        list[Annotated[float, Field(ge=0, le=_LARGEST_GAIN)]],
        Field(fail_fast=True, min_length=1, max_length=limits.GAIN_VALUES),
    ]
    """The gain at k = 1, 2, and so on."""


Formula = PowerGain | ConstantGain | LogarithmicGain | ListedGain


class Phase(Model):
    """A part of a piecewise gain. Its own steps count from 1."""

    steps: Count | None = Field(None, exclude_if=is_none)
    """How long the phase lasts; 0 skips it. The last phase has none: it never ends."""
    gain: Annotated[Formula, Discriminator("kind")]
    """The gain within the phase."""

    @model_validator(mode="after")
    def _lists_one_gain_per_step(self) -> Self:
        if isinstance(self.gain, ListedGain) and self.steps not in (None, len(self.gain.values)):
            raise ValueError(
                f"The phase has {self.steps} steps but lists {len(self.gain.values)} gains. "
                "Make the two agree"
            )
        return self


class PiecewiseGain(Model):
    """Phases in order, such as burn-in, exploration and smoothing."""

    kind: Literal["piecewise"]
    phases: list[Phase] = Field(min_length=1, max_length=limits.PHASES)
    """Every phase but the last has `steps`."""

    @model_validator(mode="after")
    def _only_the_last_is_open(self) -> Self:
        *finite, last = self.phases
        if last.steps is not None:
            raise ValueError("The last of the `phases` never ends. Remove its `steps`")
        for index, phase in enumerate(finite):
            if phase.steps is None:
                raise ValueError(f"Only the last phase may be open. Give phases[{index}] `steps`")
        if sum(phase.steps or 0 for phase in finite) > limits.COUNT:
            raise ValueError("The `phases` last more than 2^53 − 1 steps. Shorten them")
        return self


Schedule = Formula | PiecewiseGain


def refuse_endless_zero(gain: object) -> object:
    tail = gain.phases[-1].gain if isinstance(gain, PiecewiseGain) else gain
    if isinstance(tail, ConstantGain) and tail.value == 0:
        raise ValueError(
            "A constant gain whose `value` is 0 never learns. "
            "Use a value in (0, 1], or 0 only in a phase that has `steps`"
        )
    return gain


Gain = Annotated[Schedule, Discriminator("kind"), AfterValidator(refuse_endless_zero)]


class StepRange(Model):
    """Consecutive step numbers."""

    first: PositiveCount = 1
    """The first step."""
    count: Annotated[int, Field(ge=1, le=limits.ROWS), Whole]
    """How many steps."""


class GainValuesRequest(Model):
    """A gain and the steps at which to evaluate it."""

    gain: Gain
    """The schedule."""
    steps: ListOrObject[
        Annotated[list[PositiveCount], Field(fail_fast=True, max_length=limits.ROWS)], StepRange
    ]
    """A list of step numbers, which count from 1, or a range."""

    def cost(self) -> float:
        return self.steps.count if isinstance(self.steps, StepRange) else 0


class GainValues(ResponseModel):
    """The gain at each step that was asked for."""

    values: list[float]
    """In the order of the steps."""
    findings: list[Finding]
    """Warnings about the schedule."""


class GainUpdatesRequest(Model):
    """Observations to fold into a running value by `S ← (1 − γ)·S + γ·observation`."""

    gain: Gain
    """The schedule. Its gains must stay in [0, 1]."""
    start: Array | None = None
    """The value so far. It may be left out if the first gain above 0 is 1."""
    observations: Observations
    """One number or array per step, each of the start's shape."""
    count: Count = 0
    """How many steps were taken before these."""


class GainUpdates(ResponseModel):
    """The path of the running value."""

    gains: list[float]
    """The gain used at each step."""
    path: list[Array | None]
    """The value after each step. Without a start, it is null until the first gain above 0."""
    findings: list[Finding]
    """Warnings about the schedule."""
