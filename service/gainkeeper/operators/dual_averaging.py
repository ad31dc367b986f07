"""Stan's step-size rule: Hoffman and Gelman (2014), algorithm 5."""

from math import log, sqrt

from gainkeeper.operators import scales
from gainkeeper.operators.rule import Batch
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import DualAveragingGain, DualAveragingMemory


def next_gain(operator: OperatorState) -> float:
    """How far one unit of error moves the value at the next step."""
    gain, memory = _gain_and_memory(operator)
    k = memory.steps + 1
    return sqrt(k) / (gain.gamma * (k + gain.t0))


def lease_limit(operator: OperatorState) -> float:
    return 1


def step(operator: OperatorState, batch: Batch) -> tuple[float, DualAveragingMemory]:
    gain, memory = _gain_and_memory(operator)
    domain = scales.domain_of(operator)
    k = memory.steps + 1
    shortfall = memory.mean_shortfall + (-batch.error - memory.mean_shortfall) / (k + gain.t0)
    ends = [scales.to_position(domain.scale, bound) for bound in (domain.lower, domain.upper)]
    wanted = memory.anchor - sqrt(k) * shortfall / gain.gamma
    position = min(max(wanted, min(ends)), max(ends))
    averaged = memory.averaged_position + k**-gain.kappa * (position - memory.averaged_position)
    return wanted - _position(operator), memory.replace(
        steps=k, mean_shortfall=shortfall, averaged_position=averaged
    )


def averaged_value(operator: OperatorState) -> float | None:
    """None under any other rule. Before the first step it is the value itself."""
    if not isinstance(operator.gain, DualAveragingGain) or operator.value is None:
        return None
    if not isinstance(operator.memory, DualAveragingMemory):
        return operator.value
    domain = scales.domain_of(operator)
    return scales.clamp(domain, scales.to_value(domain.scale, operator.memory.averaged_position))


def _gain_and_memory(operator: OperatorState) -> tuple[DualAveragingGain, DualAveragingMemory]:
    assert isinstance(operator.gain, DualAveragingGain)
    if isinstance(operator.memory, DualAveragingMemory):
        return operator.gain, operator.memory
    start = _position(operator)
    return operator.gain, DualAveragingMemory(
        kind="dual_averaging",
        steps=0,
        anchor=start + log(10),
        mean_shortfall=0,
        averaged_position=start,
    )


def _position(operator: OperatorState) -> float:
    assert operator.value is not None
    return scales.to_position(scales.SCALE_CODES[operator.scale], operator.value)
