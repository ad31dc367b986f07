"""The choice of how many parameters a linear model should have."""

from math import inf
from typing import Annotated, Self

from pydantic import Field, model_validator

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Model, ResponseModel, Rows, Vector, Whole
from gainkeeper.schemas.findings import Finding


class OrderRequest(Model):
    """Data for nested models: `series` and `max_order`, or else `x` and `y`."""

    series: Rows[float] | None = None
    """Equally spaced values, oldest first. The model of order p uses lags 1 to p."""
    max_order: Annotated[int, Field(ge=1, le=limits.DIMENSION), Whole] | None = None
    """The largest order to fit. Every order leaves out this many values at the series' start."""
    x: Rows[Vector] | None = None
    """One list of regressors per row. The model of order p uses the first p columns."""
    y: Rows[float] | None = None
    """One response per row."""
    intercept: bool | None = None
    """Whether every model also has a constant term. By default a series does, and `x` does not."""

    @model_validator(mode="after")
    def _has_one_kind_of_data(self) -> Self:
        given = [n for n in ("series", "max_order", "x", "y") if getattr(self, n) is not None]
        if given not in (["series", "max_order"], ["x", "y"]):
            names = ", ".join(f"`{name}`" for name in given) or "none of them"
            raise ValueError(f"Send `series` and `max_order`, or else `x` and `y` (got {names})")
        return self

    def cost(self) -> float:
        return inf


class OrderFit(ResponseModel):
    """A least-squares fit of N parameters to m rows."""

    order: int
    """How many lags or columns it uses."""
    parameters: int
    """N: the order, plus 1 for an intercept."""
    coefficients: list[float]
    """The intercept if there is one, then the lags or columns in order."""
    mse: float
    """The mean squared residual."""
    relative_mse: float
    """D²: `mse` over the mean squared response. An exact fit counts as 1e-24."""
    cost: float
    """`N·D²`."""
    aic: float
    """`m·ln D² + 2N`. Other programs add a constant, which changes no choice."""
    bic: float
    """`m·ln D² + N·ln m`."""
    ljung_box: float | None
    """The residuals' Ljung–Box Q at 10 lags; null for an exact fit, and for 10 rows or fewer."""


class OrderChoice(ResponseModel):
    """The order that each criterion picks."""

    cost_rule: int
    """The last before `cost` first fails to fall. It ignores m, and often stops too early."""
    aic: int
    """The smallest AIC. It often takes too many parameters."""
    bic: int
    """The smallest BIC. This is the one to use."""


class OrderTable(ResponseModel):
    """Nested models, fitted to the same rows."""

    rows: int
    """m: how many rows each model was fitted to."""
    orders: list[OrderFit]
    """From the smallest model to the largest."""
    choice: OrderChoice
    """The order that each criterion picks."""
    findings: list[Finding]
    """Warnings about the data and the choice."""
