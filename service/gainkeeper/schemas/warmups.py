"""What an operator with its own covariance, or with an array of values, adds to its models."""

from typing import Annotated, Literal

from pydantic import Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.arrays import Matrix
from gainkeeper.schemas.base import (
    Count,
    ListOrObject,
    Model,
    PackedNumbers,
    PositiveCount,
    Probability,
    ResponseModel,
    Rows,
    Vector,
    Whole,
)

Form = Literal["dense", "diagonal"]
Length = Annotated[int, Field(ge=1, le=limits.ARRAY_NUMBERS), Whole]
Points = ListOrObject[Rows[Vector], PackedNumbers]
KEPT_RESCALINGS = 16


class WindowMemory(Model):
    """Sums over consecutive draws. A packed matrix is its lower triangle, row after row."""

    count: Count
    """The draws."""
    mean: PackedNumbers
    """Their mean."""
    scatter: PackedNumbers
    """The sum of the outer products of their offsets from the mean."""
    moves: Count
    """How many differed from the draw before."""
    jumps: PackedNumbers
    """The sum of the outer products of those differences."""
    gradient_jumps: PackedNumbers | None
    """The same for the gradients; null unless every move came with them."""
    cross: float
    """The sum of the inner products of the two kinds of jump."""


class CovarianceMemory(Model):
    """All that a covariance which forgets its burn-in has learned."""

    dimension: Length
    """The number of coordinates."""
    form: Form
    """A full matrix, or variances alone."""
    factor: PackedNumbers
    """The lower triangle of the factor in use, or its standard deviations."""
    count: Count = 0
    """The draws so far."""
    windows: Annotated[list[WindowMemory], Field(max_length=2)] = []
    """The latest draws, oldest first."""
    evaluations: PackedNumbers | None = None
    """The latest proposals, each followed by its log density."""
    fitted_at: Count = 0
    """The operator's tuned proposals when the factor last changed."""
    version: Count = 0
    """How often the factor has changed."""
    rescalings: Annotated[
        list[Annotated[float, Field(ge=-700, le=700)]], Field(max_length=KEPT_RESCALINGS)
    ] = []
    """What its latest changes added to the logarithm of the operator's value."""


class DrawsReport(Model):
    """What an operator's covariance learns from. Packed rows follow each other."""

    version: Count | None = None
    """That of the factor which the proposals used. The response leaves out an unchanged factor."""
    draws: Points | None = None
    """The chain's state after every `draw_every`-th proposal, in order."""
    gradients: Points | None = None
    """The gradient of the log density at each of the draws."""
    chains: PositiveCount = 1
    """With several, the rows go through all chains at one step, and then on to the next step."""
    continues: bool = False
    """Whether the first step repeats the last one of the report before, so that no jump is lost."""
    proposed: Points | None = None
    """Proposals, accepted or not."""
    log_densities: ListOrObject[Rows[float], PackedNumbers] | None = None
    """One for each row of `proposed`, up to a constant."""


class FactorProgress(ResponseModel):
    """An operator's own covariance."""

    factor: Matrix | None
    """Lower triangular `L`, or standard deviations if diagonal. Null if the report's is current."""
    version: int
    """Grows whenever the factor changes. Send it with the next report."""
    draw_every: int | None
    """Report one draw in so many; null while none is needed."""
    wants_log_densities: bool
    """Whether `proposed` and `log_densities` are of use."""


class ArrayMemory(Model):
    """The values of an operator with a `size`."""

    size: Length
    """How many there are."""
    values: PackedNumbers
    """Each value."""
    memories: PackedNumbers | None = None
    """What `auto` remembers, for one value after another; null before its first step."""


class ArrayReport(Model):
    """The results of an operator with a `size`, whose `proposals` count sweeps."""

    mean_acceptances: ListOrObject[Rows[Probability], PackedNumbers]
    """For each value, the mean of `exp(min(log_alpha, 0))`."""
    values: ListOrObject[Rows[float], PackedNumbers] | None = None
    """The values that the sweeps used. Pooled chains need to send them."""
