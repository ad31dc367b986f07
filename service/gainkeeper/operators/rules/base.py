"""What every tuning rule is given, and what it must answer."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from gainkeeper.operators.scales import Domain, domain_of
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


class Situation(NamedTuple):
    """An operator before a batch, in the plain numbers that compiled loops can read."""

    domain: Domain
    value: float
    target: float
    proposals: int
    """Those that have tuned it."""


def situation_of(operator: OperatorState) -> Situation:
    assert operator.value is not None
    return Situation(
        domain_of(operator), operator.value, operator.target_acceptance, operator.tuning_proposals
    )


class ReactiveRule(Rule, Protocol):
    """A rule with a memory. Replays compile `advance` and `gain_of`, and the `helpers` they call.

    Its state is a named tuple of numbers.
    """

    @property
    def helpers(self) -> tuple[Callable[..., Any], ...]: ...

    def state_of(self, operator: OperatorState) -> Any: ...

    def memory_of(self, state: Any) -> Memory: ...

    def gain_of(self, state: Any, proposals: int) -> float:
        """The next gain, after this many tuned proposals."""

    def advance(self, state: Any, now: Situation, batch: Batch) -> tuple[float, Any]:
        """The move on the tuning scale, and the next state."""
