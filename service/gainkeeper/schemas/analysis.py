"""What a gain schedule can and cannot do, worked out before a run."""

from pydantic import Field

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Answer, Model, PositiveCount, Target
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.gains import Gain


class GainAnalysisRequest(Model):
    """A schedule, and the run that it is meant for."""

    gain: Gain
    """The schedule."""
    steps: PositiveCount | None = None
    """How many steps the run takes. For a gain that ends in a list, all of them by default."""
    target_acceptance: Target = 0.234
    """The target of an operator that would use the gain. It splits the reach into up and down."""
    noise_variance: float = Field(1, ge=0, le=limits.LARGEST_VALUE)
    """τ²: the variance of each observation of a statistic that would use the gain."""


class RobbinsMonro(Answer):
    """The two classic conditions. They concern the gains, and prove nothing about a sampler."""

    sum_diverges: bool
    """Whether the gains add up to infinity, so that any start can be left behind."""
    squares_converge: bool
    """Whether their squares have a finite sum, so that noise dies out."""
    holds: bool
    """Whether both are so."""
    reason: str
    """Why."""


class Reach(Answer):
    """How far a value on the log scale can travel."""

    log10_up: float
    """Powers of ten upwards, if every proposal is accepted."""
    log10_down: float
    """Powers of ten downwards, if every proposal is rejected."""


class GainAnalysis(Answer):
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
    """Doubts about the schedule."""


class OperatorReach(Reach):
    """How far an operator's value can travel."""
