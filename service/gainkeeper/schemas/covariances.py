"""An adapted proposal covariance: as configured, as stored, as reported on and as shown."""

from math import inf, isqrt
from typing import Literal, Self

from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from gainkeeper.schemas import limits
from gainkeeper.schemas.arrays import Array
from gainkeeper.schemas.base import (
    Count,
    Dimension,
    Id,
    Model,
    PartState,
    ResponseModel,
    Rows,
    Vector,
)
from gainkeeper.schemas.gains import Gain, PowerGain


class CovarianceSettings(Model):
    dimension: Dimension
    """The number of coordinates."""
    form: Literal["dense", "diagonal"] = "dense"
    """A full matrix, or variances alone."""
    gain: Gain = Field(default_factory=lambda: PowerGain(kind="power", exponent=1))
    """The schedule. The default, 1/k, gives the sample covariance."""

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
    """The first guess."""
    mean: Vector
    """The running mean."""
    covariance: Array
    """The running covariance."""


class CovarianceReport(Model):
    """States of the chain, in order."""

    draws: Rows[Vector]
    """One list of coordinates per draw."""

    def cost(self) -> float:
        return inf  # Its loop may have to be compiled first.


class CovarianceProgress(ResponseModel):
    """What a sampler needs to propose with."""

    factor: Array
    """Lower triangular `L`, or standard deviations if diagonal: propose `x + value·L·z`."""
    count: int
    """The draws so far."""


class CovarianceView(CovarianceProgress):
    """The factor and the moments behind it."""

    mean: list[float]
    """The running mean."""
    covariance: Array
    """The running covariance, which unlike the factor may be singular."""
    gain: Gain
    """The schedule."""
