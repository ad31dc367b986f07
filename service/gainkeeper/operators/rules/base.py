"""What every tuning rule is given, and what it must provide."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from gainkeeper.operators.scales import Domain, domain_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import Memory

State = TypeVar("State")


class Batch(NamedTuple):
    """Proposals that all used one value."""

    proposals: int
    error: float
    """Their mean acceptance minus the target."""
    drift: float
    """How far other chains have moved the value since it was handed out, on the tuning scale."""
    chains: int
    """How many chains share the operator's lease."""


class StepContext(NamedTuple):
    """An operator before a batch, in the plain numbers that compiled loops can read."""

    domain: Domain
    value: float
    target: float
    proposals: int
    """Those that have tuned it."""


def step_context(operator: OperatorState) -> StepContext:
    assert operator.value is not None
    return StepContext(
        domain_of(operator), operator.value, operator.target_acceptance, operator.tuning_proposals
    )


@dataclass(frozen=True)
class Rule(Generic[State]):
    """A rule works on a state of its own, which `init` makes from the stored operator.

    Replays compile `update` and `gain` of a reactive rule, so its state is a tuple of numbers.
    """

    init: Callable[[OperatorState], State]
    update: Callable[[State, StepContext, Batch], tuple[float, State]]
    """The move on the tuning scale, and the next state."""
    gain: Callable[[State, int], float | None]
    """The next gain after this many tuned proposals; None once the rule has run out."""
    lease: Callable[[State, int], float]
    """How many proposals the next update may hold, over all chains."""
    total_gain: Callable[[State, int], float]
    """About the most that it spends in this many proposals, and so how often it needs a report."""
    memory: Callable[[State], Memory | None] = lambda _state: None
    """What to store for the next `init`."""
    final: Callable[[OperatorState], float | None] = lambda _operator: None
    """The value to keep once tuning ends, if not the last. Only such a rule can be restarted."""
    reshaped: Callable[[State, float, float], State] = lambda state, _shift, _change: state
    """After a new factor, given the shift of the position and the kernel's squared log change."""
    warnings: Callable[[OperatorState, FieldPath], Iterable[Finding]] = lambda _operator, _path: ()
    helpers: tuple[Callable[..., Any], ...] = ()
    """The functions that `update` and `gain` call, to compile with them."""
