"""How many proposals a sampler may make before it must report.

Leases depend on counts and never on a clock, so a seeded chain is reproducible.
"""

from math import floor

from gainkeeper.gains.sequence import span_at
from gainkeeper.operators import arrays, warmup
from gainkeeper.operators.rules import rule_of
from gainkeeper.operators.stages import RunContext, Stage, proposals_left
from gainkeeper.operators.update import is_at_bound
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState


def _patience(proposals: int) -> float:
    """Keeps reports coming when the gain alone would allow very long silences."""
    return 4 * float(proposals**0.6)


def lease(operator: OperatorState, run: RunContext, next_gain: float | None) -> int:
    share_of_stage = None if run.steps_left is None else run.steps_left * run.probability(operator)
    if next_gain is None:
        allowed = _patience(operator.proposals)
        if run.stage is Stage.DELAY:
            allowed = max(allowed, share_of_stage or 0)
        return max(1, floor(allowed / run.chains))

    ends = [share_of_stage, proposals_left(operator)]
    if run.stage is Stage.TUNING:
        ends.append(_left_in_phase(operator))
        if is_at_bound(operator):
            ends.append(_patience(operator.proposals))
        else:
            rule, tuned = rule_of(operator.gain), operator.tuning_proposals
            allowed = rule.lease(rule.init(operator), tuned)
            if operator.covariance is not None:
                allowed = warmup.lease(operator, operator.covariance, allowed)
            elif operator.array is not None:
                allowed = arrays.lease(operator, allowed)
            ends += [allowed, _patience(tuned)]
    return max(1, floor(min(end for end in ends if end is not None) / run.chains))


def _left_in_phase(operator: OperatorState) -> float | None:
    if not isinstance(operator.gain, Schedule):
        return None
    span = span_at(operator.gain, operator.tuning_proposals + 1)
    return span and span.last - operator.tuning_proposals
