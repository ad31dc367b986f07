"""One operator's share of a replay: its rule's step, once per proposal."""

from collections.abc import Callable
from functools import cache
from math import exp, isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from gainkeeper.gains.sequence import gains_after
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.numerics.thinning import Point, marks
from gainkeeper.operators.rules import REACTIVE_RULES
from gainkeeper.operators.rules.base import Batch, StepContext, step_context
from gainkeeper.operators.rules.robbins_monro import robbins_monro_step
from gainkeeper.operators.scales import Domain, at_most_halving, clamp, move, to_position, to_value
from gainkeeper.operators.stages import Stage, proposals_left
from gainkeeper.operators.update import (
    counts_after,
    expected_accepted,
    finalize_if_ended,
    is_tuning,
    may_lack_accept_step,
)
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import Memory, OperatorGain

_MOVING = move, clamp, to_position, to_value


class Record(NamedTuple):
    """Proposals in order."""

    accepted: NDArray[np.bool_]
    log_alpha: Floats
    """NaN where a proposal counts but does not tune."""

    def rows(self, which: slice | NDArray[np.intp]) -> "Record":
        return Record(self.accepted[which], self.log_alpha[which])


def _acceptance(log_alpha: float) -> float:
    return exp(min(log_alpha, 0.0))


@compiled(_acceptance, robbins_monro_step, *_MOVING)
def _walk(domain: Domain, value: float, target: float, gains: Floats, log_alpha: Floats) -> Floats:
    path = np.empty(len(gains))
    for row in range(len(gains)):
        if not isnan(log_alpha[row]):
            error = _acceptance(log_alpha[row]) - target
            value = move(domain, value, robbins_monro_step(gains[row], error, 0.0))
        path[row] = value
    return path


@cache
def _reactive_walk(kind: str) -> Callable[[Any, StepContext, Floats], tuple[Floats, Floats, Any]]:
    """A rule's loop. It gives the value and next gain after each row, and the last state."""
    rule = REACTIVE_RULES[kind]
    update, gain_of = rule.update, rule.gain

    @compiled(update, gain_of, *rule.helpers, _acceptance, at_most_halving, *_MOVING)
    def walk(state: Any, start: StepContext, log_alpha: Floats) -> tuple[Floats, Floats, Any]:
        domain, value, target, before = start
        path, next_gains = np.empty(len(log_alpha)), np.empty(len(log_alpha))
        for row in range(len(log_alpha)):
            if not isnan(log_alpha[row]):
                batch = Batch(1, _acceptance(log_alpha[row]) - target, 0.0, 1)
                step, state = update(state, StepContext(domain, value, target, before + row), batch)
                value = move(domain, value, at_most_halving(domain, value, step))
            path[row], next_gains[row] = value, gain_of(state, before + row + 1)
        return path, next_gains, state

    return walk


def _tune(operator: OperatorState, log_alpha: Floats) -> tuple[Floats, Floats, Memory | None]:
    """The value and the next gain after each row, and what to remember."""
    start = step_context(operator)
    if isinstance(operator.gain, Schedule):
        gains = gains_after(operator.gain, start.proposals, len(log_alpha) + 1)
        path = _walk(start.domain, start.value, start.target, gains[:-1], log_alpha)
        return path, gains[1:], None
    rule, walk = REACTIVE_RULES[operator.gain.kind], _reactive_walk(operator.gain.kind)
    path, next_gains, state = walk(rule.init(operator), start, log_alpha)
    return path, next_gains, rule.memory(state)


def load_loops() -> None:
    """Every rule's loop, from the cache of compiled code or else by compiling it."""
    for gain in ({"kind": "power", "exponent": 1}, *({"kind": kind} for kind in REACTIVE_RULES)):
        any_operator = OperatorState(
            gain=TypeAdapter(OperatorGain).validate_python(gain),
            gain_source="operator",
            target_acceptance=0.5,
            scale="log",
            lower=1,
            upper=1,
            value=1,
        )
        _tune(any_operator, np.zeros(1))


def replay(
    operator: OperatorState, record: Record, stage: Stage
) -> tuple[OperatorState, list[Point]]:
    """The record holds this operator's proposals alone, all within one stage of the run."""
    rows, left = len(record.accepted), proposals_left(operator)
    if left and left < rows:
        operator, early = replay(operator, record.rows(slice(left)), stage)
        operator, late = replay(operator, record.rows(slice(left, None)), stage)
        return operator, early + late

    accepted = int(np.count_nonzero(record.accepted))
    changes = counts_after(operator, rows, accepted, stage, None)
    totals = record.accepted.cumsum()
    if may_lack_accept_step(operator):
        chances = np.exp(np.minimum(record.log_alpha, 0))
        # One running sum gives identical results however a record is cut.
        surpluses = np.nan_to_num(chances - record.accepted)
        running = np.append(operator.acceptance_surplus, surpluses).cumsum()
        changes["acceptance_surplus"] = running.item(-1)
        totals += (running[1:].round() - running[0].round()).astype(int)
    points = _untuned_points(operator, totals)
    if is_tuning(operator, stage):
        path, next_gains, changes["memory"] = _tune(operator, record.log_alpha)
        changes["value"] = path.item(-1)
        points = [
            Point(point.at, next_gains.item(row), [path.item(row)], point.accepted)
            for point in points
            for row in [point.at - operator.proposals - 1]
        ]
    return finalize_if_ended(operator.replace(**changes)), points


def _untuned_points(operator: OperatorState, accepted: NDArray[np.int64]) -> list[Point]:
    """The moments that history keeps, as they would be if the value stayed."""
    before, earlier = operator.proposals, expected_accepted(operator)
    value = [] if operator.value is None else [operator.value]
    return [
        Point(at, None, value, earlier + accepted.item(at - before - 1))
        for at in marks(before, before + len(accepted))
    ]
