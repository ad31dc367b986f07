"""Stan's step-size rule: Hoffman and Gelman (2014), algorithm 5."""

from math import inf, log, sqrt
from typing import NamedTuple

from gainkeeper.operators import scales
from gainkeeper.operators.rules.base import Batch, Rule, StepContext
from gainkeeper.operators.scales import to_position
from gainkeeper.schemas.limits import COUNT
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import DualAveragingGain, DualAveragingMemory

_STORED = ("steps", "anchor", "mean_shortfall", "averaged_position")


class DualAveragingState(NamedTuple):
    """The fields of `DualAveragingGain` and `DualAveragingMemory`."""

    gamma: float
    kappa: float
    t0: float
    steps: int
    anchor: float
    mean_shortfall: float
    averaged_position: float


def _gain(state: DualAveragingState, proposals: int) -> float:
    """How far one unit of error moves the value at the next step."""
    k = state.steps + 1
    return sqrt(k) / (state.gamma * (k + state.t0))


def update(
    state: DualAveragingState, now: StepContext, batch: Batch
) -> tuple[float, DualAveragingState]:
    gamma, kappa, t0, steps, anchor, shortfall, averaged = state
    error = batch.error
    if batch.chains > 1:  # Stan has no stale reports. Uncorrected, they make the value swing.
        error -= batch.drift / max(_gain(state, now.proposals), 1.0)
        error = min(max(error, -1.0), 1.0)
    k = min(steps + 1, COUNT)
    shortfall += (-error - shortfall) / (k + t0)
    wanted = anchor - sqrt(k) * shortfall / gamma

    scale = now.domain.scale
    ends = to_position(scale, now.domain.lower), to_position(scale, now.domain.upper)
    averaged += k**-kappa * (min(max(wanted, min(ends)), max(ends)) - averaged)
    averaged = min(max(averaged, min(ends)), max(ends))
    after = DualAveragingState(gamma, kappa, t0, k, anchor, shortfall, averaged)
    return wanted - to_position(scale, now.value), after


def final(operator: OperatorState) -> float | None:
    """The averaged value. Before the first step it is the value itself."""
    if operator.value is None:
        return None
    if not isinstance(operator.memory, DualAveragingMemory) or operator.memory.steps == 0:
        return operator.value
    domain = scales.domain_of(operator)
    averaged = scales.to_value(domain.scale, operator.memory.averaged_position)
    return (
        operator.value
        if domain.stays_positive and averaged <= 0
        else scales.clamp(domain, averaged)
    )


def init(operator: OperatorState) -> DualAveragingState:
    gain, memory = operator.gain, operator.memory
    assert isinstance(gain, DualAveragingGain) and operator.value is not None
    settings = gain.gamma, gain.kappa, float(gain.t0)
    if isinstance(memory, DualAveragingMemory):
        return DualAveragingState(*settings, *(getattr(memory, name) for name in _STORED))
    start = to_position(scales.SCALE_CODES[operator.scale], operator.value)
    return DualAveragingState(*settings, 0, start + log(10), 0.0, start)


def _memory(state: DualAveragingState) -> DualAveragingMemory:
    return DualAveragingMemory(kind="dual_averaging", **{n: getattr(state, n) for n in _STORED})


def _mean_error(operator: OperatorState) -> float | None:
    memory = operator.memory
    return -memory.mean_shortfall if isinstance(memory, DualAveragingMemory) else None


RULE = Rule(
    init,
    update,
    _gain,
    lease=lambda _state, _proposals: 1,
    total_gain=lambda _state, _proposals: inf,
    memory=_memory,
    final=final,
    mean_error=_mean_error,
)
