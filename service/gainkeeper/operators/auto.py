"""A gain of 4/m, on a clock m that winds back while the errors keep one sign."""

from math import copysign
from typing import NamedTuple

from gainkeeper.operators.rule import Batch
from gainkeeper.operators.scheduled import robbins_monro_step
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import AutoMemory


class State(NamedTuple):
    clock: float = 1.0
    streak_error: float = 0.0
    streak_proposals: float = 0.0
    direction: float = 0.0
    lingering: bool = False


def next_gain(operator: OperatorState) -> float:
    return _gain(_state_of(operator), operator.tuning_proposals + 1)


def lease_limit(operator: OperatorState) -> float:
    return 1 / next_gain(operator)


def step(operator: OperatorState, batch: Batch) -> tuple[float, AutoMemory]:
    clock, streak, length, direction, lingering = _state_of(operator)
    target, total = operator.target_acceptance, batch.proposals * batch.error
    repeats = total * streak > 0
    streak, length = (
        (streak + total, length + batch.proposals) if repeats else (total, float(batch.proposals))
    )
    if not (repeats and clock <= 8):
        clock += batch.proposals
    surprise = streak**2 / (3.5**2 * length) / (target * (1 - target))
    if surprise > 1:
        clock = max(1.0, clock / (2 * surprise))
        lingering = lingering or direction * streak < 0
        direction = copysign(1.0, streak)
    state = State(clock, streak, length, direction, lingering)
    gain = batch.proposals * _gain(state, operator.tuning_proposals + batch.proposals)
    gain = min(gain, 4.0 if batch.proposals <= max(1, lease_limit(operator)) else 1.0)
    memory = AutoMemory.model_construct(kind="auto", **state._asdict())
    return robbins_monro_step(gain, batch.error, batch.drift), memory


def is_lingering(operator: OperatorState) -> bool:
    return isinstance(operator.memory, AutoMemory) and operator.memory.lingering


def _gain(state: State, proposals: int) -> float:
    slow = float(proposals**-0.6)
    return slow if state.lingering else min(4 / state.clock, 30 * slow)


def _state_of(operator: OperatorState) -> State:
    if not isinstance(operator.memory, AutoMemory):
        return State()
    return State(*(getattr(operator.memory, name) for name in State._fields))
