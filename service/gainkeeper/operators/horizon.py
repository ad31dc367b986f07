"""How much of the rest of a run will tune each operator."""

from collections.abc import Iterator
from math import fsum, inf
from typing import NamedTuple

from gainkeeper.operators.stages import delay_left, is_tunable, proposals_left, tuning_left
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import Finding, warning
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot

_TYPICAL_STEPS = 1_000_000


class Horizon(NamedTuple):
    """The rest of a run, in steps from now."""

    steps: int
    is_planned: bool
    delay: float
    """Longer than the schedule's, which counts only the proposals of tunable operators."""
    tuning_ends: int
    total_weight: float

    def tuned_proposals(self, operator: OperatorState) -> int:
        share, own_end = operator.weight / self.total_weight, proposals_left(operator)
        last = min(share * self.tuning_ends, inf if own_end is None else own_end)
        return max(0, round(last - share * min(self.delay, self.tuning_ends)))


def horizon_of(state: Snapshot) -> Horizon | None:
    """None if tuning is switched off, or no tunable operator is ever picked."""
    schedule, operators = state.schedule, state.operators.values()
    tunable_weight = fsum(operator.weight for operator in operators if is_tunable(operator))
    if not (schedule.auto_optimize and tunable_weight):
        return None
    total_weight = fsum(operator.weight for operator in operators)
    delay = min(delay_left(state) * total_weight / tunable_weight, limits.COUNT)
    planned = max(0, (state.planned_steps or 0) - state.steps)
    steps = planned or min(round(delay) + _TYPICAL_STEPS, limits.COUNT)
    end = steps if (left := tuning_left(state)) is None else min(steps, left)
    return Horizon(steps, planned > 0, delay, end, total_weight)


def check_delay(state: Snapshot, horizon: Horizon) -> Iterator[Finding]:
    delay = state.schedule.auto_optimize_delay
    if not horizon.delay:
        return
    lasts = f"The delay of {delay:,} tunable proposals"
    if round(horizon.delay) != delay:
        lasts += f" takes about {horizon.delay:,.0f} more steps. That"
    if horizon.delay >= horizon.tuning_ends:
        limit = "the run" if horizon.tuning_ends == horizon.steps else "`tune_until`"
        yield warning(
            "no_adaptation",
            "schedule.auto_optimize_delay",
            f"{lasts} outlasts the {horizon.tuning_ends:,} steps that {limit} allows, so no "
            "adaptation takes place. Shorten the delay, or tune for longer.",
        )
    elif horizon.is_planned and horizon.delay > horizon.steps / 2:
        yield warning(
            "long_delay",
            "schedule.auto_optimize_delay",
            f"{lasts} leaves {horizon.delay / horizon.steps:.0%} of the {horizon.steps:,} steps "
            "untuned. Shorten the delay, or lengthen the run.",
        )
