"""BEAST's rule, for any schedule of gains and for batches of any size."""

from math import inf

from gainkeeper.gains.sequence import gain_at
from gainkeeper.gains.sums import total_gain
from gainkeeper.operators.rules.base import Batch
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState


def robbins_monro_step(gain: float, error: float, drift: float) -> float:
    """The last term takes back what other chains have already made of the same error."""
    return gain * error - min(gain, 1.0) * drift


def next_gain(operator: OperatorState) -> float | None:
    return gain_at(_schedule(operator), operator.tuning_proposals + 1)


def lease_limit(operator: OperatorState) -> float:
    gain = next_gain(operator)
    return 1 / gain if gain else inf


def step(operator: OperatorState, batch: Batch) -> tuple[float, None]:
    total = total_gain(_schedule(operator), operator.tuning_proposals, batch.proposals)
    # Beyond a total of 1, a batch that saw only one value would overshoot.
    gain = total if total <= 1 else min(total, max(1.0, next_gain(operator) or 0))
    return robbins_monro_step(gain, batch.error, batch.drift), None


def _schedule(operator: OperatorState) -> Schedule:
    assert isinstance(operator.gain, Schedule)
    return operator.gain
