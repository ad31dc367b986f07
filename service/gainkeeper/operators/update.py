"""Updating an operator with a report, under whichever rule it follows."""

from collections.abc import Iterator
from typing import Any

from gainkeeper.errors import invalid, warning
from gainkeeper.numerics.thinning import Point
from gainkeeper.operators import arrays, scales, warmup
from gainkeeper.operators.rules import REACTIVE_RULES, rule_of
from gainkeeper.operators.rules.base import Batch, step_context
from gainkeeper.operators.stages import RunContext, Stage, is_tunable, proposals_left, stage_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorReport, OperatorState
from gainkeeper.schemas.runs import Snapshot

_HIGHEST_WALK_TARGET = 0.5
_FEWEST_IMPOSSIBLE = 8


def rule_gain(operator: OperatorState) -> float | None:
    """The gain of its next proposal, if that is tuned."""
    rule = rule_of(operator.gain)
    return rule.gain(rule.init(operator), operator.tuning_proposals)


def averaged_value(operator: OperatorState) -> float | None:
    return rule_of(operator.gain).final(operator)


def next_gain_of(operator: OperatorState, run: RunContext) -> float | None:
    """None if the operator will not tune again."""
    running = run.auto_optimize and run.stage is not Stage.ENDED
    if running and is_tunable(operator) and proposals_left(operator) != 0:
        return rule_gain(operator)
    return None


def is_at_bound(operator: OperatorState) -> bool:
    tuned = is_tunable(operator) and operator.tuning_proposals > 0
    return tuned and operator.value in (operator.lower, operator.upper)


def counts_after(
    operator: OperatorState, proposals: int, accepted: int, stage: Stage, steps_left: int | None
) -> dict[str, Any]:
    """Its counts after more proposals. Those that come while tuning lasts also advance the gain."""
    counts = {"proposals": operator.proposals + proposals, "accepted": operator.accepted + accepted}
    left = proposals_left(operator)
    if stage in (Stage.TUNING, Stage.OFF) and left != 0:
        tuned = min(limit for limit in (proposals, left, steps_left) if limit)
        counts["tuning_proposals"] = operator.tuning_proposals + tuned
        counts["tuning_accepted"] = operator.tuning_accepted + accepted * tuned // proposals
    return counts


def is_tuning(operator: OperatorState, stage: Stage) -> bool:
    return stage is Stage.TUNING and is_tunable(operator) and proposals_left(operator) != 0


def may_lack_accept_step(operator: OperatorState) -> bool:
    """As NUTS does. Its count of acceptances then says little, so their probabilities are kept."""
    return operator.target_acceptance > _HIGHEST_WALK_TARGET


def expected_accepted(operator: OperatorState) -> int:
    return min(max(0, operator.accepted + round(operator.acceptance_surplus)), operator.proposals)


def update_operator(
    operator: OperatorState,
    report: OperatorReport,
    used: float | None,
    run: RunContext,
    path: FieldPath = (),
) -> OperatorState:
    """Count a report whose proposals were made with the value `used`, and tune on it."""
    if report.proposals == 0:
        return operator
    if operator.covariance or operator.array or report.covariance or report.array:
        return finalize_if_ended(_update_extended(operator, report, used, run, path))
    return finalize_if_ended(_update_value(operator, report, used, run))


def _update_value(
    operator: OperatorState, report: OperatorReport, used: float | None, run: RunContext
) -> OperatorState:
    acceptance = report.mean_acceptance
    if acceptance is None:
        acceptance = (report.accepted or 0) / report.proposals
    changes = _counts_after_report(operator, report, acceptance, run)
    if is_tuning(operator, run.stage):
        domain, value, target, before = now = step_context(operator)
        drift = 0.0
        if used is not None and used != value:
            then = scales.to_position(domain.scale, scales.clamp(domain, used))
            drift = scales.to_position(domain.scale, value) - then
        batch = Batch(changes["tuning_proposals"] - before, acceptance - target, drift, run.chains)
        rule = rule_of(operator.gain)
        step, state = rule.update(rule.init(operator), now, batch)
        step = min(step, warmup.largest_rise(operator, batch.proposals))
        if batch.proposals > 1 or operator.gain.kind in REACTIVE_RULES:
            step = scales.at_most_halving(domain, value, step)
        changes |= {"value": scales.move(domain, value, step), "memory": rule.memory(state)}
    return operator.replace(**changes)


def _counts_after_report(
    operator: OperatorState, report: OperatorReport, acceptance: float, run: RunContext
) -> dict[str, Any]:
    proposals, accepted = report.proposals, None if operator.type == "nuts" else report.accepted
    if accepted is not None and not may_lack_accept_step(operator):
        return counts_after(operator, proposals, accepted, run.stage, run.steps_left)
    expected = operator.acceptance_surplus + acceptance * proposals
    if accepted is None:
        accepted = min(max(0, round(expected)), proposals)
    counts = counts_after(operator, proposals, accepted, run.stage, run.steps_left)
    return counts | {"acceptance_surplus": expected - accepted}


def _update_extended(
    operator: OperatorState,
    report: OperatorReport,
    used: float | None,
    run: RunContext,
    path: FieldPath,
) -> OperatorState:
    for field, setting in (("covariance", "covariance"), ("array", "size")):
        if getattr(report, field) and not getattr(operator, field):
            message = f"The operator has no `{setting}`. Configure one, or leave `{field}` out."
            raise invalid("setting_does_not_apply", (*path, field), message)
    tuning = is_tuning(operator, run.stage)
    if operator.covariance is not None:
        used = used and warmup.value_today(operator.covariance, used, report.covariance)
        after = _update_value(operator, report, used, run)
        if tuning and report.covariance is not None:
            return warmup.learn(after, report.covariance, run, (*path, "covariance"))
        return after

    if operator.array is None or report.array is None:
        message = "The operator has a `size`. Send `array`, with each value's mean acceptance."
        raise invalid("missing_field", (*path, "array"), message)
    acceptances, values = arrays.read(report.array, operator.array, (*path, "array"))
    counts = _counts_after_report(operator, report, float(acceptances.mean()), run)
    if tuning:
        sweeps = counts["tuning_proposals"] - operator.tuning_proposals
        operator = arrays.tune(operator, sweeps, acceptances, values, run.chains)
    return operator.replace(**counts)


def warnings_of_report(
    operator: OperatorState, report: OperatorReport, path: FieldPath
) -> Iterator[Finding]:
    rejected = 0 if report.accepted is None else report.proposals - report.accepted
    certain = report.mean_acceptance == 1 and report.proposals >= _FEWEST_IMPOSSIBLE
    if certain and rejected and not may_lack_accept_step(operator):
        yield warning(
            "impossible_acceptance",
            path,
            f"{rejected:,} proposals were rejected although each was certain to be accepted. "
            "Check that `log_alpha` is the logarithm of the ratio, and not a probability.",
        )


def finalize(operator: OperatorState) -> OperatorState:
    """Take the value that the rule recommends once tuning is over."""
    averaged = averaged_value(operator)
    return operator if averaged is None else operator.replace(value=averaged)


def finalize_if_ended(operator: OperatorState) -> OperatorState:
    return finalize(operator) if proposals_left(operator) == 0 else operator


def finalize_all_if_ended(state: Snapshot) -> Snapshot:
    if stage_of(state)[0] is not Stage.ENDED:
        return state
    return state.replace(operators={key: finalize(part) for key, part in state.operators.items()})


def point_of(operator: OperatorState, run: RunContext) -> Point:
    value = [] if operator.value is None else [operator.value]
    gain = next_gain_of(operator, run) if run.stage is Stage.TUNING else None
    return Point(operator.proposals, gain, value, expected_accepted(operator))


def warnings_of(operator: OperatorState, path: FieldPath) -> Iterator[Finding]:
    """What the operator's present state shows, without its history."""
    if operator.array is not None:
        yield from arrays.warnings_of(operator, operator.array, path)
    elif is_at_bound(operator):
        side = "lower" if operator.value == operator.lower else "upper"
        yield warning(
            "at_bound",
            path,
            f"The value is held at its {side} bound, {operator.value:.10g}, so the target "
            f"acceptance of {operator.target_acceptance:g} may be out of reach. "
            "Check the proposal and the target, or widen the bound.",
        )
    yield from rule_of(operator.gain).warnings(operator, path)
