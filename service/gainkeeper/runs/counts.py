"""The run's own counts, which reports and replays both advance."""

from typing import Any

from gainkeeper.operators.stages import tuning_left
from gainkeeper.operators.update import settle_all_if_ended
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import invalid
from gainkeeper.schemas.runs import Snapshot


def count_request(state: Snapshot, steps: int, tuning_calls: int, **sections: Any) -> Snapshot:
    """Count one request, in which `tuning_calls` of the `steps` were of tunable operators."""
    if max(state.steps + steps, state.reports + 1) > limits.COUNT:
        message = "This would take the run past 2^53 − 1 proposals. Check `proposals`."
        raise invalid("limit_exceeded", "operators", message)
    schedule = state.schedule
    # As in BEAST, the counter stops at the end of the delay unless tuning is off.
    ceiling = schedule.auto_optimize_delay if schedule.auto_optimize else limits.COUNT
    counted = state.replace(
        reports=state.reports + 1,
        steps=state.steps + steps,
        delay_count=max(state.delay_count, min(state.delay_count + tuning_calls, ceiling)),
        **sections,
    )
    return settle_all_if_ended(counted) if tuning_left(state) else counted
