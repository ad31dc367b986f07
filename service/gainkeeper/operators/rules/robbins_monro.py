"""BEAST's rule, for any schedule of gains and for batches of any size."""

from math import inf

from gainkeeper.gains.sequence import gain_at
from gainkeeper.gains.sums import total_gain
from gainkeeper.operators.rules.base import Batch, Rule, StepContext
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState


def robbins_monro_step(gain: float, error: float, drift: float) -> float:
    """The last term takes back what other chains have already made of the same error."""
    return gain * error - min(gain, 1.0) * drift


def init(operator: OperatorState) -> Schedule:
    assert isinstance(operator.gain, Schedule)
    return operator.gain


def update(schedule: Schedule, now: StepContext, batch: Batch) -> tuple[float, Schedule]:
    total = total_gain(schedule, now.proposals, batch.proposals)
    # Beyond a total of 1, a batch that saw only one value would overshoot.
    gain = total if total <= 1 else min(total, max(1.0, _gain(schedule, now.proposals) or 0))
    return robbins_monro_step(gain, batch.error, batch.drift), schedule


def _gain(schedule: Schedule, proposals: int) -> float | None:
    return gain_at(schedule, proposals + 1)


def _lease(schedule: Schedule, proposals: int) -> float:
    gain = _gain(schedule, proposals)
    return 1 / gain if gain else inf


RULE = Rule(init, update, _gain, _lease, lambda schedule, count: total_gain(schedule, 0, count))
