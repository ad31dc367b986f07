"""What every tuning rule is given, and what it must answer."""

from typing import NamedTuple, Protocol

from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import Memory


class Batch(NamedTuple):
    """Proposals that all used one value."""

    proposals: int
    error: float
    """Their mean acceptance minus the target."""
    drift: float
    """How far other chains have moved the value since it was handed out, on the tuning scale."""
    chains: int
    """How many chains share the operator's lease."""


class Rule(Protocol):
    """A module with these functions. Each gets the operator as it was before the batch."""

    def next_gain(self, operator: OperatorState) -> float | None:
        """None once the rule has run out."""

    def lease_limit(self, operator: OperatorState) -> float:
        """How many proposals one step may hold, over all chains."""

    def step(self, operator: OperatorState, batch: Batch) -> tuple[float, Memory | None]:
        """The move on the tuning scale, and what to remember."""
