"""An operator as the service shows it."""

from typing import Any

from gainkeeper.operators import warmup
from gainkeeper.operators.leases import lease
from gainkeeper.operators.stages import RunContext, Stage
from gainkeeper.operators.update import averaged_value, next_gain_of
from gainkeeper.schemas.operators import (
    OperatorProgress,
    OperatorReport,
    OperatorState,
    OperatorView,
)


def progress(
    operator: OperatorState, run: RunContext, report: OperatorReport | None = None
) -> OperatorProgress:
    return OperatorProgress(**_progress(operator, run, report))


def view(operator: OperatorState, run: RunContext) -> OperatorView:
    return OperatorView(
        **_progress(operator, run, None),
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


def _progress(
    operator: OperatorState, run: RunContext, report: OperatorReport | None
) -> dict[str, Any]:
    next_gain = next_gain_of(operator, run)
    tuning = next_gain is not None and run.stage is Stage.TUNING
    shown: dict[str, Any] = {
        "value": operator.value,
        "averaged_value": averaged_value(operator),
        "tuning": tuning,
        "report_after": lease(operator, run, next_gain),
        "proposals": operator.proposals,
        "accepted": operator.accepted,
        "tuning_proposals": operator.tuning_proposals,
        "next_gain": next_gain,
    }
    if operator.covariance is not None:
        known = report.covariance.version if report and report.covariance else None
        shown["covariance"] = warmup.progress(operator, operator.covariance, known, tuning=tuning)
    elif operator.array is not None:
        shown["values"] = operator.array.values
    return shown
