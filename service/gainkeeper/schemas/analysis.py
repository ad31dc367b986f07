"""What a gain schedule can and cannot do, worked out before a run."""

from pydantic import Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Model, OpenProbability, PositiveCount, ResponseModel, is_none
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.gains import Gain


class GainAnalysisRequest(Model):
    """A schedule, and the run that it is meant for."""

    gain: Gain
    """The schedule."""
    steps: PositiveCount | None = None
    """How many steps the run takes. For a gain that ends in a list, all of them by default."""
    target_acceptance: OpenProbability = 0.234
    """The target of an operator that would use the gain. It splits the reach into up and down."""
    noise_variance: float = Field(1, ge=0, le=limits.LARGEST_VALUE)
    """τ²: the variance of each observation of a statistic that would use the gain."""

    def cost(self) -> float:
        return 2_000 * len(self.gain.phases) if self.gain.kind == "piecewise" else 0


class RobbinsMonro(ResponseModel):
    """The two classic conditions. They concern the gains, and prove nothing about a sampler."""

    sum_diverges: bool
    """Whether the gains add up to infinity, so that any start can be left behind."""
    squares_converge: bool
    """Whether their squares have a finite sum, so that noise dies out."""
    holds: bool
    """Whether both are so."""
    reason: str
    """Why."""


class Reach(ResponseModel):
    """How far a value on the log scale can travel."""

    log10_up: float
    """Powers of ten upwards, if every proposal is accepted."""
    log10_down: float
    """Powers of ten downwards, if every proposal is rejected."""


class GainAnalysis(ResponseModel):
    """What follows from a schedule. Variances assume independent noise."""

    robbins_monro: RobbinsMonro
    """The verdict, which the schedule's tail alone decides."""
    steps: int | None
    """The number of steps that the figures are for."""
    total_gain: float | None
    """The sum of the gains; null without `steps`."""
    final_gain: float | None
    """The gain of the last step; null without `steps`."""
    reach: Reach | None
    """How far an operator can travel; null without `steps`."""
    steady_variance: float | None
    """Where a statistic's variance levels off: `γτ²/(2 − γ)` under a constant gain, 0 under one
    that shrinks, and null under a list."""
    final_variance: float | None
    """A statistic's variance after `steps`; null without them, or if gains above 1 blow it up."""
    start_weight: float | None
    """The weight that its start then still has, `∏(1 − γ)`; null when `final_variance` is."""
    findings: list[Finding]
    """Warnings about the schedule."""


class OperatorReach(ResponseModel):
    """How far an operator's value can travel in the rest of the run."""

    steps: int
    """The steps left of `planned_steps`. Without any, the delay and 1,000,000 more."""
    tuned_proposals: int
    """How many of them are expected to tune it, given the weights, the delay and `tune_until`."""
    total_gain: float
    """The sum of their gains."""
    log10_up: float | None
    """Powers of ten towards larger steps, if all are accepted and no bound is met. On the
    logit scale they are powers of the odds `(1 − value)/value`; on the identity scale, null."""
    log10_down: float | None
    """Powers of ten towards smaller steps, if all are rejected."""
    lowest: float
    """The lowest value that it can reach within its bounds."""
    highest: float
    """The highest value that it can reach within its bounds."""
    expected_size: list[float] | None = Field(None, exclude_if=is_none)
    """A slide with `tree_height` H and `taxa` n: 0.25 and 0.45 times `H/√(2n − 1)`."""
    suggested_start: float | None = Field(None, exclude_if=is_none)
    """With an expected size or a `plausible_range`: the start from which it is reached soonest."""
