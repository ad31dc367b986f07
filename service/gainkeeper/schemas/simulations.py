"""Comparing gains on built-in targets."""

from math import inf
from typing import Annotated, Literal

from pydantic import Field

from gainkeeper.schemas.base import Count, Id, Model, ResponseModel, Whole
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.rules import OperatorGain

TargetName = Literal[
    "normal",
    "normal_20",
    "student_t",
    "mala",
    "funnel",
    "interval",
    "heavy_tailed",
    "bimodal",
    "hmc",
    "spike",
    "neal_funnel",
]
Ratio = Annotated[float, Field(ge=1e-9, le=1e9)]


class Shift(Model):
    """A sudden change in the target's width, as when a burn-in finds the posterior."""

    at: Annotated[int, Field(ge=1, le=10**7), Whole]
    """After how many proposals of each chain."""
    factor: Ratio
    """The width, and with it the ideal value, is multiplied by this."""


class SimulationRequest(Model):
    """Gains to compare. Each tunes the same sampler, from the same start and seeds."""

    gains: dict[Id, OperatorGain] = Field(min_length=1, max_length=8)
    """By a label of your choice."""
    target: TargetName = "normal"
    """The distribution and its sampler: a random walk, but for `mala` and `hmc`."""
    target_acceptance: Annotated[float, Field(ge=0.01, le=0.99)] | None = None
    """By default, the usual one for the sampler."""
    start_ratio: Ratio = 1000
    """The start over the ideal value."""
    proposals: Annotated[int, Field(ge=10, le=10**7), Whole] = 20_000
    """How many each chain makes."""
    chains: Annotated[int, Field(ge=1, le=64), Whole] = 1
    """How many chains tune one value together."""
    shift: Shift | None = None
    """None by default."""
    repeats: Annotated[int, Field(ge=1, le=100), Whole] = 3
    """How many independent runs each gain gets. Figures are medians over them."""
    seed: Count = 0
    """The same request gives the same response."""

    def cost(self) -> float:
        return inf


class SimulatedTrace(ResponseModel):
    """The path of the first repeat, thinned to a few hundred points."""

    proposals: list[int]
    """How many proposals each chain had made, from 0."""
    values: list[float]
    """The value at that moment. For dual averaging, the averaged value."""
    gains: list[float | None]
    """The next gain at that moment; null once a list of gains has run out."""
    ideal_values: list[float]
    """The value that would have met the target acceptance at that moment."""


class SimulatedGain(ResponseModel):
    """One gain's results. Counts are per chain. Dual averaging is judged by its averaged value."""

    settled_after: int | None
    """Proposals until the value stayed within a factor of 2 of the ideal; null if it never did."""
    recovered_after: int | None
    """The same, counted from the shift; null if it never did, or if there was no shift."""
    final_error: float
    """The root mean square of `ln(value / ideal)` over the second half of the proposals."""
    final_value: float
    """The value at the end."""
    acceptance: float
    """The share of proposals accepted over the second half."""
    reports: int
    """How many calls a live chain would have made."""
    trace: SimulatedTrace
    """For plotting."""
    findings: list[Finding]
    """What a live run's last response would have held, in any repeat. No diagnostics are run."""


class Simulation(ResponseModel):
    """Each gain's results."""

    target: TargetName
    """As asked for."""
    target_acceptance: float
    """The acceptance that tuning aimed at."""
    ideal_value: float
    """The value that meets it, before any shift."""
    start_value: float
    """Where tuning started."""
    results: dict[str, SimulatedGain]
    """By the labels of `gains`."""
