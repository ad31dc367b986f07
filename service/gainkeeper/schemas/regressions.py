"""A recursive linear estimate: as configured, as stored, as reported on and as shown."""

from typing import Annotated, Literal

from pydantic import Field

from gainkeeper.schemas.base import Answer, Count, Dimension, Id, Model, Rows, Vector, Whole
from gainkeeper.schemas.gains import Factor, Gain, PowerGain
from gainkeeper.schemas.parts import PartState

Method = Literal["sign_balance", "stochastic_gradient", "rls"]


class RegressionSettings(Model):
    dimension: Dimension
    """The number of coefficients. For an intercept, send a column of ones."""
    method: Method
    """A normalised gradient with or without the sign-balance multiplier, or least squares."""
    gain: Gain = Field(default_factory=lambda: PowerGain(kind="power", exponent=1))
    """Gradient methods: the schedule, 1/n by default."""
    normalization: Literal["power", "gradient"] = "power"
    """Gradient methods: divide by the regressors' mean square, or by each row's length."""
    window: Annotated[int, Field(ge=1, le=10_000), Whole] = 20
    """`sign_balance`: how many test signs are balanced."""
    min_multiplier: Factor = 1
    """`sign_balance`: the multiplier never falls below this."""
    max_multiplier: Factor = 1000
    """`sign_balance`: the multiplier never rises above this."""
    forgetting: float = Field(1, gt=0, le=1)
    """`rls`: each row shrinks the weight of all before it by this factor."""
    residual_window: Annotated[int, Field(ge=20, le=10_000), Whole] = 500
    """How many recent errors the diagnostics test."""
    noise_sd: Annotated[float, Field(gt=0, le=1e150)] | None = None
    """The noise's standard deviation, if you know it. It switches on the Chebyshev test."""


class RegressionConfig(RegressionSettings):
    """Coefficients of `y = θ·x + noise`, estimated one row at a time."""

    id: Id
    """Unique among the run's regressions."""
    start: Vector | None = None
    """The first coefficients; zeros by default."""


class RegressionState(RegressionSettings, PartState):
    """All that is stored about a regression."""

    SETTINGS = tuple(RegressionSettings.model_fields)

    count: Count = 0
    """The rows used so far."""
    coefficients: Vector
    """The estimate."""
    sensitivity: Vector
    """Gradient methods: how the estimate would differ under a larger multiplier."""
    power: float = Field(0, ge=0)
    """Gradient methods: the mean squared length of the rows."""
    multiplier: Factor = 1
    """What the gain is multiplied by."""
    signs: list[Literal[-1, 0, 1]] = []
    """The last test signs, oldest first."""
    inverse_information: list[Vector] = []
    """`rls`: the matrix P."""
    errors: Vector = []
    """Recent prediction errors, oldest first."""
    predictions: Vector = []
    """The predictions that go with them."""


class RegressionReport(Model):
    """Rows to learn from, in order."""

    x: Rows[Vector]
    """One list of regressors per row. A row of zeros is skipped."""
    y: Rows[float]
    """One response per row."""


class RegressionProgress(Answer):
    """Where an estimate stands."""

    coefficients: list[float]
    """The estimate."""
    count: int
    """The rows used so far."""
    multiplier: float
    """What the gain is multiplied by; 1 unless the method is `sign_balance`."""


class RegressionView(RegressionProgress):
    """An estimate's progress and its method."""

    method: Method
    """How it learns."""
