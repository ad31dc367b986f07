"""An operator as the service shows it."""

from typing import Any

from gainkeeper.operators.leases import lease
from gainkeeper.operators.stages import RunContext, Stage
from gainkeeper.operators.update import averaged_value, next_gain_of
from gainkeeper.schemas.operators import OperatorProgress, OperatorState, OperatorView


def progress(operator: OperatorState, run: RunContext) -> OperatorProgress:
    return OperatorProgress(**_progress(operator, run))


def view(operator: OperatorState, run: RunContext) -> OperatorView:
    return OperatorView(
        **_progress(operator, run),
        type=operator.type,
        gain=operator.gain,
        gain_exponent=operator.gain_exponent,
        gain_source=operator.gain_source,
        target_acceptance=operator.target_acceptance,
        scale=operator.scale,
        lower=operator.lower,
        upper=operator.upper,
        weight=operator.weight,
        probability=run.probability(operator),
    )


def _progress(operator: OperatorState, run: RunContext) -> dict[str, Any]:
    next_gain = next_gain_of(operator, run)
    return {
        "value": operator.value,
        "averaged_value": averaged_value(operator),
        "tuning": next_gain is not None and run.stage is Stage.TUNING,
        "report_after": lease(operator, run, next_gain),
        "proposals": operator.proposals,
        "accepted": operator.accepted,
        "tuning_proposals": operator.tuning_proposals,
        "next_gain": next_gain,
    }
