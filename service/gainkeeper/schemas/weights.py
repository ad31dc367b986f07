"""Tuned operator weights: what a sampler watches and reports, and what is stored and shown."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import (
    Count,
    Id,
    ListOrObject,
    Model,
    PackedNumbers,
    PerOperator,
    PositiveCount,
    Probability,
    ResponseModel,
    Rows,
    Whole,
)

LARGEST_SUM = 1e200

Seconds = Annotated[float, Field(ge=0, le=LARGEST_SUM)]
_Sum = Annotated[float, Field(ge=-LARGEST_SUM, le=LARGEST_SUM)]
_Square = Annotated[float, Field(ge=0, le=LARGEST_SUM)]
_Place = Annotated[int, Field(ge=0, lt=limits.QUANTITIES), Whole]
_PER_QUANTITY = Field(fail_fast=True, max_length=limits.QUANTITIES)


class QuantityConfig(Model):
    """A number that the sampler can read from its state at any step."""

    id: Id
    """Unique among the run's quantities."""
    guard: bool = False
    """True if it need not become faster, but only must not become the slowest."""


class Jumps(Model):
    """An operator's proposals, and how a sample of them changed the quantities."""

    proposals: Count
    """How many were made."""
    seconds: Seconds
    """The time that all of them took."""
    watched: Count = 0
    """How many were watched, rejected ones included. A rejection changes nothing."""
    moved: Annotated[list[_Place], _PER_QUANTITY] = []
    """The places in `quantities`, from 0 and ascending, of those that changed."""
    sums: Annotated[list[_Sum], _PER_QUANTITY] = []
    """For each of `moved`, the sum of its changes."""
    squares: Annotated[list[_Square], _PER_QUANTITY] = []
    """For each of `moved`, the sum of its squared changes."""
    products: Annotated[list[_Sum], Field(fail_fast=True)] = []
    """For those of `moved` that are in `paired`, the sums of products of their changes: second
    with first, third with first, third with second, and so on."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.watched > self.proposals or (self.moved and not self.watched):
            raise ValueError("Count in `watched` those of the `proposals` that were watched")
        if not len(self.moved) == len(self.sums) == len(self.squares):
            raise ValueError("Give `sums` and `squares` one number for each of `moved`")
        if any(first >= second for first, second in pairwise(self.moved)):
            raise ValueError("List `moved` in ascending order, each place once")
        return self


class WatchReport(Model):
    """What one chain has seen since its last such report."""

    round: Count
    """From the last response. Jumps of an earlier round are dropped."""
    operators: PerOperator[Jumps]
    """By id. Their proposals add up to the chain's steps."""
    trace: ListOrObject[Rows[list[float | None]], PackedNumbers] | None = None
    """The quantities at every `trace_every`-th step, a row each. Null is a number not finite."""
    watch_seconds: Seconds = 0
    """The time that watching the jumps took."""

    def cost(self) -> float:
        """It may start an update."""
        return limits.LIGHT_COST + 1


class StoredTrace(Model):
    """One chain's quantities, at every `trace_every`-th step."""

    steps: Count
    """The chain's steps."""
    round_began: Count
    """Its steps when the present round began."""
    float64: str
    """The rows, as little-endian doubles in base64."""


class Disagreement(Model):
    """Operators that push a quantity in opposite directions, so that one of them is not exact."""

    quantity: Id
    """The one that shows it best."""
    raising: Annotated[list[Id], Field(max_length=limits.OPERATORS)]
    """Operators that raise it on average."""
    lowering: Annotated[list[Id], Field(max_length=limits.OPERATORS)]
    """Operators that lower it on average."""
    score: float
    """The largest mean jump, in standard errors."""


class ScoreSums(Model):
    """The operators' mean jumps in standard errors, summed over the rounds since burn-in."""

    rounds: Count = 0
    """How many were summed."""
    places: Annotated[list[Count], Field(max_length=limits.KEPT_SCORES)] = []
    """Of the largest sums, in a table with a row per operator and a column per quantity."""
    sums: Annotated[list[_Sum], Field(max_length=limits.KEPT_SCORES)] = []
    """One for each of `places`."""


class WeightsState(Model):
    """All that is stored about the tuning of weights. A round lasts from one update to the next."""

    quantities: Annotated[list[QuantityConfig], _PER_QUANTITY, Field(min_length=1)]
    """What the sampler watches."""
    frozen: bool = False
    """Whether a freeze has ended the tuning."""
    steps: Count = 0
    """The steps that all chains have reported with `watch`."""
    round: Count = 0
    """How many rounds have ended."""
    changed_at: Annotated[list[Count], Field(min_length=1, max_length=limits.WEIGHT_CHANGES)] = [0]
    """The steps at which the probabilities were set."""
    probabilities: Annotated[PerOperator[list[Probability]], Field(min_length=1)]
    """By id, one for each of `changed_at`. Operators of weight 0 are left out."""
    paired: Annotated[list[_Place], _PER_QUANTITY]
    """The quantities whose products are summed in this round."""
    jumps: PerOperator[Jumps] = {}
    """By id, in this round."""
    trace_every: PositiveCount
    """The steps between rows of a trace."""
    traces: Annotated[dict[str, StoredTrace], Field(max_length=limits.TRACED_CHAINS)] = {}
    """By chain."""
    step_seconds: Annotated[float, Field(ge=0, le=LARGEST_SUM * limits.OPERATORS)] = 0
    """The recent time of a step."""
    watch_seconds: Seconds = 0
    """The recent time of watching one jump."""
    corrections: Annotated[list[Annotated[float, Field(gt=0)]], _PER_QUANTITY]
    """For each quantity, its measured autocorrelation time over the predicted one."""
    ess: Annotated[list[Annotated[float, Field(ge=1)] | None], _PER_QUANTITY]
    """For each quantity, its effective sample size."""
    speedup: Annotated[float, Field(gt=0)] | None = None
    """What the last update expected to gain."""
    scores: ScoreSums = ScoreSums()
    """The evidence that operators disagree."""
    disagreements: Annotated[list[Disagreement], Field(max_length=limits.DISAGREEMENTS)] = []
    """Their operators stay at their declared weights."""

    def cost(self) -> float:
        jumps = sum(3 * len(each.moved) + len(each.products) for each in self.jumps.values())
        return 10 * len(self.quantities) + jumps


class QuantityView(ResponseModel):
    """How well a watched quantity has mixed."""

    guard: bool
    """As configured."""
    ess: float | None
    """Its effective sample size without the first tenth, from a trace of up to 4,096 rows.
    Null if it is constant or not finite."""
    seconds_left: float | None
    """About how long the active chains need to take its ESS to 200."""


class WeightsView(ResponseModel):
    """How to pick operators, what to watch, and how the quantities mix."""

    tuning: bool
    """Whether the probabilities can still change."""
    steps: int
    """The steps that all chains have reported with `watch`."""
    round: int
    """Send this with the next `watch`."""
    report_after: int
    """How many steps the chain may take before it sends `watch`."""
    probabilities: dict[str, float]
    """By id, how often to pick each operator."""
    watch_every: dict[str, int]
    """By id: watch the jump of every so many of its proposals."""
    trace_every: int
    """Add a row to the trace every so many steps."""
    paired: list[int]
    """The places of the quantities whose products to sum."""
    speedup: float | None
    """The expected gain over the declared weights, in the smallest ESS per second."""
    quantities: dict[str, QuantityView]
    """By id, in the configured order."""


class WeightsHistory(ResponseModel):
    """Every change of the weights, and how the quantities mix now."""

    steps: list[int]
    """When the probabilities were set."""
    probabilities: dict[str, list[float]]
    """By id, one for each of `steps`."""
    quantities: dict[str, QuantityView]
    """By id."""
