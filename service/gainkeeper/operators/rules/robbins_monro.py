"""BEAST's rule, for any schedule of gains and for batches of any size."""

from math import inf
from typing import TypeVar

from gainkeeper.gains.sequence import gain_at
from gainkeeper.gains.sums import total_gain
from gainkeeper.numerics.arrays import Floats
from gainkeeper.operators.rules.base import Batch, Rule, StepContext
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState

Errors = TypeVar("Errors", float, Floats)


def robbins_monro_step(gain: float, error: Errors, drift: Errors) -> Errors:
    """The last term takes back what other chains have already made of the same error."""
    return gain * error - min(gain, 1.0) * drift


def init(operator: OperatorState) -> Schedule:
    assert isinstance(operator.gain, Schedule)
    return operator.gain


def batch_gain(schedule: Schedule, before: int, proposals: int) -> float:
    total = total_gain(schedule, before, proposals)
    # Beyond a total of 1, a batch that saw only one value would overshoot.
    return total if total <= 1 else min(total, max(1.0, _gain(schedule, before) or 0))


def update(schedule: Schedule, now: StepContext, batch: Batch) -> tuple[float, Schedule]:
    gain = batch_gain(schedule, now.proposals, batch.proposals)
    return robbins_monro_step(gain, batch.error, batch.drift), schedule


def _gain(schedule: Schedule, proposals: int) -> float | None:
    return gain_at(schedule, proposals + 1)


def _lease(schedule: Schedule, proposals: int) -> float:
    gain = _gain(schedule, proposals)
    return 1 / gain if gain else inf


RULE = Rule(init, update, _gain, _lease, lambda schedule, count: total_gain(schedule, 0, count))
