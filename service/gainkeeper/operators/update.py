"""An operator's answer to a report, under whichever rule it follows."""

from collections.abc import Iterator

from gainkeeper.numerics.thinning import Point
from gainkeeper.operators import scales
from gainkeeper.operators.rules import auto, dual_averaging
from gainkeeper.operators.rules import robbins_monro as scheduled
from gainkeeper.operators.rules.base import Batch, ReactiveRule, Rule
from gainkeeper.operators.stages import Circumstances, Stage, is_tunable, proposals_left, stage_of
from gainkeeper.schemas.findings import Finding, info, warning
from gainkeeper.schemas.operators import OperatorReport, OperatorState
from gainkeeper.schemas.runs import Snapshot

REACTIVE_RULES: dict[str, ReactiveRule] = {"auto": auto, "dual_averaging": dual_averaging}


def rule_of(operator: OperatorState) -> Rule:
    return REACTIVE_RULES.get(operator.gain.kind, scheduled)


def next_gain(operator: OperatorState, run: Circumstances) -> float | None:
    """None if the operator will not tune again."""
    running = run.auto_optimize and run.stage is not Stage.ENDED
    if running and is_tunable(operator) and proposals_left(operator) != 0:
        return rule_of(operator).next_gain(operator)
    return None


def is_at_bound(operator: OperatorState) -> bool:
    tuned = is_tunable(operator) and operator.tuning_proposals > 0
    return tuned and operator.value in (operator.lower, operator.upper)


def take_report(
    operator: OperatorState, report: OperatorReport, used: float | None, run: Circumstances
) -> OperatorState:
    """Count a report whose proposals were made with the value `used`, and tune on it."""
    if report.proposals == 0:
        return operator
    changes: dict[str, object] = {
        "proposals": operator.proposals + report.proposals,
        "accepted": operator.accepted + report.accepted,
    }
    left = proposals_left(operator)
    if run.stage in (Stage.DELAY, Stage.ENDED) or left == 0:
        return settle_if_ended(operator.replace(**changes))

    counted = min(limit for limit in (report.proposals, left, run.steps_left) if limit)
    changes["tuning_proposals"] = operator.tuning_proposals + counted
    changes["tuning_accepted"] = (
        operator.tuning_accepted + report.accepted * counted // report.proposals
    )
    if run.stage is Stage.TUNING and is_tunable(operator):
        assert operator.value is not None
        domain = scales.domain_of(operator)
        acceptance = report.mean_acceptance
        if acceptance is None:
            acceptance = report.accepted / report.proposals
        drift = 0.0
        if used is not None and used != operator.value:
            then = scales.to_position(domain.scale, scales.clamp(domain, used))
            drift = scales.to_position(domain.scale, operator.value) - then
        batch = Batch(counted, acceptance - operator.target_acceptance, drift, run.chains)
        rule = rule_of(operator)
        step, changes["memory"] = rule.step(operator, batch)
        if counted > 1 or rule is not scheduled:
            step = scales.at_most_halving(domain, operator.value, step)
        changes["value"] = scales.move(domain, operator.value, step)
    return settle_if_ended(operator.replace(**changes))


def settle(operator: OperatorState) -> OperatorState:
    """Take the value that the rule recommends once tuning is over."""
    averaged = dual_averaging.averaged_value(operator)
    return operator if averaged is None else operator.replace(value=averaged)


def settle_if_ended(operator: OperatorState) -> OperatorState:
    return settle(operator) if proposals_left(operator) == 0 else operator


def settle_all_if_ended(state: Snapshot) -> Snapshot:
    if stage_of(state)[0] is not Stage.ENDED:
        return state
    return state.replace(operators={key: settle(part) for key, part in state.operators.items()})


def point_of(operator: OperatorState, run: Circumstances) -> Point:
    value = [] if operator.value is None else [operator.value]
    gain = next_gain(operator, run) if run.stage is Stage.TUNING else None
    return Point(operator.proposals, gain, value, operator.accepted)


def alerts(operator: OperatorState, path: str) -> Iterator[Finding]:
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
    if auto.state_of(operator).lingering:
        yield info(
            "lingering",
            path,
            "The value that fits has gone up and down, so `auto` now tunes slowly. Either the "
            "chain lingers in regions of different width, or its acceptances come in long streaks. "
            "Check the mixing, and consider a second operator of another size.",
        )
