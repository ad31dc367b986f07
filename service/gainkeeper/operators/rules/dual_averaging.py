"""Stan's step-size rule: Hoffman and Gelman (2014), algorithm 5."""

from math import inf, log, sqrt
from typing import NamedTuple

from gainkeeper.operators import scales
from gainkeeper.operators.rules.base import Batch, Rule, StepContext
from gainkeeper.operators.scales import to_position
from gainkeeper.schemas.limits import COUNT
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import DualAveragingGain, DualAveragingMemory

_STORED = tuple(name for name in DualAveragingMemory.model_fields if name != "kind")
_SAME_POSITION = 1e-12


class DualAveragingState(NamedTuple):
    """The fields of `DualAveragingGain` and `DualAveragingMemory`."""

    gamma: float
    kappa: float
    t0: float
    steps: int
    anchor: float
    mean_shortfall: float
    averaged_position: float
    last_position: float = 0.0
    last_error: float = 0.0
    last_proposals: float = 0.0


def _gain(state: DualAveragingState, proposals: int) -> float:
    """How far one unit of error moves the value at the next step."""
    k = state.steps + 1
    return sqrt(k) / (state.gamma * (k + state.t0))


def update(
    state: DualAveragingState, now: StepContext, batch: Batch
) -> tuple[float, DualAveragingState]:
    gamma, kappa, t0, k, anchor, shortfall, averaged, _, last_error, last_proposals = state
    scale = now.domain.scale
    position = to_position(scale, now.value)
    used, error, proposals = position - batch.drift, batch.error, float(batch.proposals)
    ends = to_position(scale, now.domain.lower), to_position(scale, now.domain.upper)

    repeats = batch.drift != 0 and abs(used - state.last_position) < _SAME_POSITION
    if batch.chains == 1 and repeats and last_proposals > 0 and k > 0:
        # More results of the last step's value: that step is taken again, on all of them.
        proposals = min(proposals + last_proposals, 2.0 * COUNT)
        error = last_error + (error - last_error) * batch.proposals / proposals
        shortfall = min(max(shortfall - (error - last_error) / (k + t0), -1.0), 1.0)
        replaced = position
    else:
        if batch.chains > 1:  # Stan has no stale reports. Uncorrected, they make the value swing.
            error -= batch.drift / max(_gain(state, now.proposals), 1.0)
            error = min(max(error, -1.0), 1.0)
        k = min(k + 1, COUNT)
        shortfall += (-error - shortfall) / (k + t0)
        replaced = averaged
    wanted = anchor - sqrt(k) * shortfall / gamma
    averaged += k**-kappa * (min(max(wanted, min(ends)), max(ends)) - replaced)
    averaged = min(max(averaged, min(ends)), max(ends))
    after = DualAveragingState(
        gamma, kappa, t0, k, anchor, shortfall, averaged, used, error, proposals
    )
    return wanted - position, after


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
        return DualAveragingState(*settings, **{name: getattr(memory, name) for name in _STORED})
    start = to_position(scales.SCALE_CODES[operator.scale], operator.value)
    return DualAveragingState(*settings, 0, start + log(10), 0.0, start)


def _memory(state: DualAveragingState) -> DualAveragingMemory:
    return DualAveragingMemory(kind="dual_averaging", **{n: getattr(state, n) for n in _STORED})


def _reshaped(state: DualAveragingState, shift: float, _change: float) -> DualAveragingState:
    return state._replace(
        anchor=state.anchor + shift,
        averaged_position=state.averaged_position + shift,
        last_position=state.last_position + shift,
    )


RULE = Rule(
    init,
    update,
    _gain,
    lease=lambda _state, _proposals: 1,
    total_gain=lambda _state, _proposals: inf,
    memory=_memory,
    final=final,
    reshaped=_reshaped,
)
