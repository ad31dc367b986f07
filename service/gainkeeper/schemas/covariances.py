"""An adapted proposal covariance: as configured, as stored, as reported on and as shown."""

from math import inf, isqrt
from typing import Annotated, Self

from pydantic import AfterValidator, Discriminator, Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from gainkeeper.schemas import limits
from gainkeeper.schemas.arrays import Array, shape_of
from gainkeeper.schemas.base import (
    Count,
    Id,
    Model,
    PartState,
    ResponseModel,
    Rows,
    Vector,
    is_none,
)
from gainkeeper.schemas.gains import Schedule, refuse_endless_zero
from gainkeeper.schemas.rules import AutoGain
from gainkeeper.schemas.warmups import CovarianceMemory, Form, Length

CovarianceGain = Annotated[
    Schedule | AutoGain, Discriminator("kind"), AfterValidator(refuse_endless_zero)
]


class CovarianceSettings(Model):
    dimension: Length
    """The number of coordinates."""
    form: Form = "dense"
    """A full matrix, or variances alone."""
    gain: CovarianceGain = Field(default_factory=lambda: AutoGain(kind="auto"))
    """`auto` forgets the burn-in. Under the schedule 1/k, all draws count equally."""

    @model_validator(mode="after")
    def _fits_in_an_array(self) -> Self:
        if self.form == "dense" and self.dimension > (most := isqrt(limits.ARRAY_NUMBERS)):
            raise PydanticCustomError(
                "limit_exceeded",
                "A dense covariance has a `dimension` of at most {most}, not {dimension}. "
                "Set `form` to 'diagonal', or adapt blocks",
                {"most": most, "dimension": self.dimension},
            )
        return self

    def cost(self) -> float:
        return self.dimension * (self.dimension if self.form == "dense" else 1)


class CovarianceConfig(CovarianceSettings):
    """The running covariance of a chain's draws, to shape a multivariate proposal."""

    id: Id
    """Unique among the run's covariances."""
    start: Array | None = None
    """A first guess: a matrix, or variances if diagonal. The identity by default."""


class CovarianceState(CovarianceSettings, PartState):
    """All that is stored about a covariance."""

    SETTINGS = tuple(CovarianceSettings.model_fields)

    count: Count = 0
    """The draws so far."""
    moves: Count = 0
    """How many of those that the covariance holds differed from the draw before."""
    last_draw: Vector | None = None
    """Null before the first."""
    frozen: bool = False
    """Whether adaptation has ended. Draws are then ignored."""
    start: Array
    """The first guess, or under a schedule the estimate before the last gain of 1."""
    mean: Vector | None = Field(None, exclude_if=is_none)
    """Under a schedule: the running mean."""
    covariance: Array | None = Field(None, exclude_if=is_none)
    """Under a schedule: the running covariance."""
    memory: CovarianceMemory | None = Field(None, exclude_if=is_none)
    """Under `auto`: what it has learned."""


class CovarianceReport(Model):
    """States of the chain, in order."""

    draws: Rows[Vector]
    """One list of coordinates per draw: the shape is `[draws, dimension]`."""

    @field_validator("draws", mode="before")
    @classmethod
    def _is_a_list_of_draws(cls, draws: object) -> object:
        if isinstance(draws, list) and len(shape := shape_of(draws)) != 2 and 0 not in shape:
            raise PydanticCustomError(
                "wrong_shape",
                "Send the shape [draws, dimension], also for one draw or coordinate, not {shape}",
                {"shape": shape},
            )
        return draws

    def cost(self) -> float:
        return inf  # Its loop may have to be compiled first.


class CovarianceView(ResponseModel):
    """The factor to propose with, and the moments behind it."""

    factor: Array
    """Lower triangular `L`, or standard deviations if diagonal: propose `x + value·L·z`."""
    count: int
    """The draws so far."""
    mean: list[float]
    """Of the draws that count."""
    covariance: Array
    """Of the same draws. Unlike the factor it may be singular."""
    gain: CovarianceGain
    """The gain in use."""
