"""Updating an operator with a report, under whichever rule it follows."""

from collections.abc import Iterator
from typing import Any

from gainkeeper.errors import warning
from gainkeeper.numerics.thinning import Point
from gainkeeper.operators import scales
from gainkeeper.operators.rules import REACTIVE_RULES, rule_of
from gainkeeper.operators.rules.base import Batch, step_context
from gainkeeper.operators.stages import RunContext, Stage, is_tunable, proposals_left, stage_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorReport, OperatorState
from gainkeeper.schemas.runs import Snapshot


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


def update_operator(
    operator: OperatorState, report: OperatorReport, used: float | None, run: RunContext
) -> OperatorState:
    """Count a report whose proposals were made with the value `used`, and tune on it."""
    if report.proposals == 0:
        return operator
    changes = counts_after(operator, report.proposals, report.accepted, run.stage, run.steps_left)
    if is_tuning(operator, run.stage):
        domain, value, target, before = now = step_context(operator)
        acceptance = report.mean_acceptance
        if acceptance is None:
            acceptance = report.accepted / report.proposals
        drift = 0.0
        if used is not None and used != value:
            then = scales.to_position(domain.scale, scales.clamp(domain, used))
            drift = scales.to_position(domain.scale, value) - then
        batch = Batch(changes["tuning_proposals"] - before, acceptance - target, drift, run.chains)
        rule = rule_of(operator.gain)
        step, state = rule.update(rule.init(operator), now, batch)
        if batch.proposals > 1 or operator.gain.kind in REACTIVE_RULES:
            step = scales.at_most_halving(domain, value, step)
        changes |= {"value": scales.move(domain, value, step), "memory": rule.memory(state)}
    return finalize_if_ended(operator.replace(**changes))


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
    return Point(operator.proposals, gain, value, operator.accepted)


def warnings_of(operator: OperatorState, path: FieldPath) -> Iterator[Finding]:
    """What the operator's present state shows, without its history."""
    if is_at_bound(operator):
        side = "lower" if operator.value == operator.lower else "upper"
        yield warning(
            "at_bound",
            path,
            f"The value is held at its {side} bound, {operator.value:.10g}, so the target "
            f"acceptance of {operator.target_acceptance:g} may be out of reach. "
            "Check the proposal and the target, or widen the bound.",
        )
    yield from rule_of(operator.gain).warnings(operator, path)
