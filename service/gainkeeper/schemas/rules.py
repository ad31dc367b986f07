"""The gains that react to what an operator reports, and what each remembers."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Discriminator, Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Count, Model, Value, Whole
from gainkeeper.schemas.gains import Exponent, Factor, Schedule, refuse_endless_zero

EARLIEST_CLOCK = 0.25
MOST_REVERSALS = 6


class DualAveragingGain(Model):
    """Stan's step-size rule. The reports that used one value are one step."""

    kind: Literal["dual_averaging"]
    gamma: Factor = 0.05
    """How strongly the value is pulled towards ten times its start; larger pulls harder."""
    kappa: Exponent = 0.75
    """The exponent of the gain by which `averaged_value` follows the value."""
    t0: float = Field(10, ge=0, le=limits.COUNT)
    """Damps the first steps."""


class DualAveragingMemory(Model):
    """What dual averaging has seen since its last restart."""

    kind: Literal["dual_averaging"]
    steps: Count
    """Reports since the last restart."""
    anchor: Value
    """The position, on the tuning scale, that the value is pulled towards."""
    mean_shortfall: float = Field(ge=-1, le=1)
    """The damped mean of target minus acceptance."""
    averaged_position: Value
    """The averaged value, on the tuning scale."""
    last_position: Value = 0.0
    """The value that the last step's proposals used, on the tuning scale."""
    last_error: float = Field(0.0, ge=-1, le=1)
    """Their mean acceptance minus the target."""
    last_proposals: float = Field(0.0, ge=0, le=2 * limits.COUNT)
    """How many they were."""


class AutoGain(Model):
    """An operator's shrinks as 1/n, and grows again when the value proves wrong.

    A covariance's weighs the latest draws equally, and forgets the others.
    """

    kind: Literal["auto"]


class AutoMemory(Model):
    """What `auto` has seen."""

    kind: Literal["auto"]
    clock: float = Field(ge=EARLIEST_CLOCK, le=2 * limits.COUNT)
    """The number of proposals that the gain is computed from. It can wind back."""
    streak_error: float = Field(ge=-1, le=1)
    """The mean of acceptance minus target over the latest reports that point one way."""
    streak_proposals: float = Field(ge=0, le=2 * limits.COUNT)
    """The proposals in those reports."""
    direction: Annotated[int, Field(ge=-1, le=1), Whole]
    """The sign of the error at the last wind-back; 0 before the first."""
    reversals: Annotated[int, Field(ge=0, le=MOST_REVERSALS), Whole]
    """How often that sign has changed."""
    rise_from: Value
    """The position, on the tuning scale, at which it last turned upwards."""
    lingering: bool
    """Whether the chain has been seen to linger in regions of different width."""


AnyGain = Schedule | DualAveragingGain | AutoGain
OperatorGain = Annotated[AnyGain, Discriminator("kind"), AfterValidator(refuse_endless_zero)]
Memory = Annotated[DualAveragingMemory | AutoMemory, Discriminator("kind")]
