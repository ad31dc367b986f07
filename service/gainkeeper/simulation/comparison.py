"""Several gains on one target, side by side."""

from collections.abc import Iterator
from math import isfinite
from statistics import median_low
from typing import NamedTuple

import numpy as np

from gainkeeper.errors import error, refuse_errors
from gainkeeper.operators.config import resolve
from gainkeeper.operators.rules import rule_of
from gainkeeper.operators.update import averaged_value, rule_gain, warnings_of
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorConfig, OperatorState, ScheduleConfig
from gainkeeper.schemas.rules import AnyGain
from gainkeeper.schemas.simulations import (
    SimulatedGain,
    SimulatedTrace,
    Simulation,
    SimulationRequest,
)
from gainkeeper.simulation.samplers import ideal_size
from gainkeeper.simulation.scenario import ErrorTrace, Scenario, run
from gainkeeper.simulation.targets import TARGETS

_TRACE_POINTS = 200


class Repetition(NamedTuple):
    error_trace: ErrorTrace
    """Against the ideal value before any shift."""
    gains: list[float | None]
    """At each of its moments."""
    acceptance: float
    """Over the second half."""
    reports: int
    operator: OperatorState


def simulate(request: SimulationRequest) -> Simulation:
    refuse_errors(_check_work(request))
    target = TARGETS[request.target]
    acceptance = request.target_acceptance or target.acceptance
    ideal = ideal_size(target, acceptance)
    start = ideal * request.start_ratio
    scenario = Scenario(target, request.proposals, request.chains, request.shift)
    results = {}
    for label, gain in request.gains.items():
        operator = initial_state(gain, start, acceptance)
        seeds = [(request.seed, index) for index in range(request.repeats)]
        repeats = [repeat(operator, scenario, ideal, seed) for seed in seeds]
        results[label] = _summary(repeats, scenario, ideal, ("gains", label))
    return Simulation(
        target=request.target,
        target_acceptance=acceptance,
        ideal_value=ideal,
        start_value=start,
        results=results,
    )


def initial_state(gain: AnyGain, start: float, acceptance: float) -> OperatorState:
    config = OperatorConfig(id="size", gain=gain, value=start, target_acceptance=acceptance)
    return resolve(config, ScheduleConfig(), (), [])


def repeat(
    operator: OperatorState, scenario: Scenario, ideal: float, seed: tuple[int, ...]
) -> Repetition:
    moments, values = [0], [operator.value]
    gains = [rule_gain(operator)]
    accepted = proposals = 0
    for at, after, segment in run(operator, scenario, seed):
        moments.append(at)
        values.append(averaged_value(after) or after.value)
        gains.append(rule_gain(after))
        if 2 * at > scenario.proposals:
            accepted, proposals = accepted + segment.accepted, proposals + len(segment.draws)
    error_trace = ErrorTrace(np.array(moments, float), np.log(np.array(values, float) / ideal))
    reports = round((len(moments) - 1) / scenario.chains)
    return Repetition(error_trace, gains, accepted / proposals, reports, after)


def _summary(
    repeats: list[Repetition], scenario: Scenario, ideal: float, path: FieldPath
) -> SimulatedGain:
    end, shift = scenario.proposals, scenario.shift
    rows_by_part = [each.error_trace.shifted(shift) for each in repeats]

    def settling_time(begin: int, end: int) -> int | None:
        time = median_low(error_trace.settling_time(begin, end) for error_trace in rows_by_part)
        return int(time) if isfinite(time) else None

    findings = (found for each in repeats for found in warnings_of(each.operator, path))
    last_ideal = ideal * (shift.factor if shift else 1)
    return SimulatedGain(
        settled_after=settling_time(0, shift.at if shift else end),
        recovered_after=settling_time(shift.at, end) if shift else None,
        final_error=median_low(error_trace.error(end // 2, end) for error_trace in rows_by_part),
        final_value=last_ideal
        * np.exp(median_low(error_trace.errors[-1] for error_trace in rows_by_part)),
        acceptance=median_low(each.acceptance for each in repeats),
        reports=median_low(each.reports for each in repeats),
        trace=_trace(repeats[0], scenario, ideal),
        findings=list({found.code: found for found in findings}.values()),
    )


def _trace(first: Repetition, scenario: Scenario, ideal: float) -> SimulatedTrace:
    """Dense enough for a linear axis and for a logarithmic one."""
    end, shift = scenario.proposals, scenario.shift
    grids = [np.linspace(0, end, _TRACE_POINTS), np.geomspace(1, end, _TRACE_POINTS)]
    at = np.unique(np.concatenate([*grids, [shift.at - 1, shift.at] if shift else []]).round())
    ideals = np.full(len(at), ideal)
    if shift:
        ideals[at >= shift.at] *= shift.factor
    moments = np.searchsorted(first.error_trace.at, at, "right") - 1
    return SimulatedTrace(
        proposals=at.astype(int).tolist(),
        values=(ideal * np.exp(first.error_trace.errors[moments])).tolist(),
        gains=[first.gains[moment] for moment in moments],
        ideal_values=ideals.tolist(),
    )


def _check_work(request: SimulationRequest) -> Iterator[Finding]:
    if request.shift and request.shift.at >= request.proposals:
        message = f"The run ends after {request.proposals:,} proposals. Put the shift before that."
        yield error("invalid_value", ("shift", "at"), message)
    proposals = request.proposals * request.chains * request.repeats * len(request.gains)
    reports = request.repeats * sum(_reports(gain, request) for gain in request.gains.values())
    remedy = "Lower `proposals`, `repeats` or `chains`"
    remedy += ", or send the gains one at a time." if len(request.gains) > 1 else "."
    if proposals > limits.SIMULATED_PROPOSALS:
        message = (
            f"All chains, repeats and gains come to {proposals:,} proposals, and the limit is "
            f"{limits.SIMULATED_PROPOSALS:,}. {remedy}"
        )
        yield error("limit_exceeded", ("proposals",), message)
    elif reports > limits.SIMULATED_REPORTS:
        message = (
            f"The gains would make about {reports:,.0f} reports, and the limit is "
            f"{limits.SIMULATED_REPORTS:,}. Dual averaging makes one per proposal. {remedy}"
        )
        yield error("limit_exceeded", ("proposals",), message)


def _reports(gain: AnyGain, request: SimulationRequest) -> float:
    """A generous estimate: rounding down can halve a lease."""
    proposals = request.proposals * request.chains
    rule = rule_of(gain)
    total = rule.total_gain(rule.init(initial_state(gain, 1, 0.5)), proposals)
    return float(min(proposals, 2 * request.chains * (total + proposals**0.4)))
