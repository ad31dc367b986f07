"""A recursive linear estimate: as configured, as stored, as reported on and as shown."""

from math import inf
from typing import Annotated, Literal

from pydantic import Field

from gainkeeper.schemas.base import (
    Count,
    Dimension,
    Id,
    ListOrObject,
    Model,
    OpenProbability,
    PartState,
    ResponseModel,
    Rows,
    Vector,
    Whole,
)
from gainkeeper.schemas.gains import Factor, Gain, PowerGain

Method = Literal["sign_balance", "stochastic_gradient", "rls"]


class RegressionSettings(Model):
    """How a regression learns, and how its errors are tested."""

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
    initial_variance: float = Field(1e18, ge=1e-100, le=1e100)
    """`rls`: P₀ is this times the identity. Keep it far above 1/x², or the start holds on."""
    residual_window: Annotated[int, Field(ge=20, le=10_000), Whole] = 500
    """How many recent errors the diagnostics test."""
    test_level: OpenProbability = 0.02
    """The nominal chance that the four significance tests, together, flag a healthy estimate."""
    noise_sd: Annotated[float, Field(gt=0, le=1e150)] | None = None
    """The noise's standard deviation, if you know it. It switches on the Chebyshev test."""

    def cost(self) -> float:
        return self.dimension**2 + self.residual_window


class RegressionConfig(RegressionSettings):
    """Coefficients of `y = θ·x + noise`, estimated one row at a time."""

    id: Id
    """Unique among the run's regressions."""
    start: Vector | None = None
    """The first coefficients; zeros by default."""


class RegressionState(RegressionSettings, PartState):
    """All that is stored about a regression."""

    SETTINGS = tuple(
        name
        for name in RegressionSettings.model_fields
        if name not in ("residual_window", "test_level", "noise_sd")
    )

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
    signs: list[Annotated[int, Field(ge=-1, le=1)]] = Field([], fail_fast=True)
    """`sign_balance`: the last `window` test signs, oldest first."""
    information_root: list[Vector] = Field([], fail_fast=True)
    """`rls`: the upper triangular R for which RᵀR is the inverse of P."""
    errors: Vector = []
    """The prediction errors of the last two residual windows, oldest first."""
    predictions: Vector = []
    """The predictions that go with them."""


class PackedRows(Model):
    """Rows of numbers as bytes, which are several times as fast to write and read as decimals."""

    columns: Dimension
    """How many numbers each row has."""
    float64: str
    """Little-endian doubles, row after row, in base64."""


class RegressionReport(Model):
    """Rows to learn from, in order."""

    x: ListOrObject[Rows[Vector], PackedRows]
    """One list of regressors per row, or the same numbers packed. A row of zeros is skipped."""
    y: Rows[float]
    """One response per row."""

    def cost(self) -> float:
        return inf  # Its loops may have to be compiled first.


class RegressionProgress(ResponseModel):
    """Where an estimate stands."""

    coefficients: list[float]
    """The estimate."""
    count: int
    """The rows used so far."""
    multiplier: float
    """What the gain is multiplied by; 1 unless the method is `sign_balance`."""


class Residuals(ResponseModel):
    """The recent prediction errors, each made before its row was used."""

    count: int
    """How many: the later half of all rows, and at most `residual_window`."""
    mean: float
    """Their mean."""
    root_mean_square: float
    """It levels off at the noise's standard deviation."""
    excess_kurtosis: float | None
    """About 0 for Gaussian noise and −1.2 for uniform noise; null if the errors are all equal."""


class RegressionView(RegressionProgress):
    """An estimate's progress, its method and its recent errors."""

    method: Method
    """How it learns."""
    next_gain: float | None
    """The schedule's next gain times the multiplier; null for `rls`, and past a list's end."""
    residuals: Residuals | None
    """Null before the second row."""
