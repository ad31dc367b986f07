"""Several gains on one target, side by side."""

from collections.abc import Iterator
from math import inf, isfinite
from statistics import median_low
from typing import NamedTuple

import numpy as np

from gainkeeper.gains.sums import total_gain
from gainkeeper.operators import config as resolving
from gainkeeper.operators import update as tuning
from gainkeeper.operators.rules.dual_averaging import averaged_value
from gainkeeper.schemas import simulations
from gainkeeper.schemas.findings import Finding, error, refuse_errors
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorConfig, OperatorState, ScheduleConfig
from gainkeeper.schemas.rules import AnyGain, AutoGain
from gainkeeper.schemas.simulations import (
    SimulatedGain,
    SimulatedTrace,
    Simulation,
    SimulationRequest,
)
from gainkeeper.simulation.samplers import ideal_size
from gainkeeper.simulation.scenario import Course, Scenario, run
from gainkeeper.simulation.targets import TARGETS

_TRACE_POINTS = 200
_AUTO_TOTAL_GAIN = 200
"""More than `auto` spends on a bad start and a shift."""


class Repeat(NamedTuple):
    course: Course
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
        operator = first_state(gain, start, acceptance)
        seeds = [(request.seed, index) for index in range(request.repeats)]
        repeats = [repeat(operator, scenario, ideal, seed) for seed in seeds]
        results[label] = _summary(repeats, scenario, ideal, f"gains.{label}")
    return Simulation(
        target=request.target,
        target_acceptance=acceptance,
        ideal_value=ideal,
        start_value=start,
        results=results,
    )


def first_state(gain: AnyGain, start: float, acceptance: float) -> OperatorState:
    config = OperatorConfig(id="size", gain=gain, value=start, target_acceptance=acceptance)
    return resolving.resolve(config, ScheduleConfig(), "", [])


def repeat(
    operator: OperatorState, scenario: Scenario, ideal: float, seed: tuple[int, ...]
) -> Repeat:
    moments, values = [0], [operator.value]
    next_gain = tuning.rule_of(operator).next_gain
    gains = [next_gain(operator)]
    accepted = proposals = 0
    for at, after, stretch in run(operator, scenario, seed):
        moments.append(at)
        values.append(averaged_value(after) or after.value)
        gains.append(next_gain(after))
        if 2 * at > scenario.proposals:
            accepted, proposals = accepted + stretch.accepted, proposals + len(stretch.draws)
    course = Course(np.array(moments, float), np.log(np.array(values, float) / ideal))
    reports = round((len(moments) - 1) / scenario.chains)
    return Repeat(course, gains, accepted / proposals, reports, after)


def _summary(repeats: list[Repeat], scenario: Scenario, ideal: float, path: str) -> SimulatedGain:
    end, shift = scenario.proposals, scenario.shift
    courses = [each.course.shifted(shift) for each in repeats]

    def settling_time(begin: int, end: int) -> int | None:
        time = median_low(course.settling_time(begin, end) for course in courses)
        return int(time) if isfinite(time) else None

    alerts = (alert for each in repeats for alert in tuning.alerts(each.operator, path))
    last_ideal = ideal * (shift.factor if shift else 1)
    return SimulatedGain(
        settled_after=settling_time(0, shift.at if shift else end),
        recovered_after=settling_time(shift.at, end) if shift else None,
        final_error=median_low(course.error(end // 2, end) for course in courses),
        final_value=last_ideal * np.exp(median_low(course.errors[-1] for course in courses)),
        acceptance=median_low(each.acceptance for each in repeats),
        reports=median_low(each.reports for each in repeats),
        trace=_trace(repeats[0], scenario, ideal),
        findings=list({alert.code: alert for alert in alerts}.values()),
    )


def _trace(first: Repeat, scenario: Scenario, ideal: float) -> SimulatedTrace:
    """Dense enough for a linear axis and for a logarithmic one."""
    end, shift = scenario.proposals, scenario.shift
    grids = [np.linspace(0, end, _TRACE_POINTS), np.geomspace(1, end, _TRACE_POINTS)]
    at = np.unique(np.concatenate([*grids, [shift.at - 1, shift.at] if shift else []]).round())
    ideals = np.full(len(at), ideal)
    if shift:
        ideals[at >= shift.at] *= shift.factor
    moments = np.searchsorted(first.course.at, at, "right") - 1
    return SimulatedTrace(
        proposals=at.astype(int).tolist(),
        values=(ideal * np.exp(first.course.errors[moments])).tolist(),
        gains=[first.gains[moment] for moment in moments],
        ideal_values=ideals.tolist(),
    )


def _check_work(request: SimulationRequest) -> Iterator[Finding]:
    if request.shift and request.shift.at >= request.proposals:
        message = f"The run ends after {request.proposals:,} proposals. Put the shift before that."
        yield error("invalid_value", "shift.at", message)
    proposals = request.proposals * request.chains * request.repeats * len(request.gains)
    reports = request.repeats * sum(_reports(gain, request) for gain in request.gains.values())
    remedy = "Lower `proposals`, `repeats` or `chains`, or send the gains one at a time."
    if proposals > simulations.MOST_PROPOSALS:
        message = (
            f"All chains, repeats and gains come to {proposals:,} proposals, and the limit is "
            f"{simulations.MOST_PROPOSALS:,}. {remedy}"
        )
        yield error("limit_exceeded", "proposals", message)
    elif reports > simulations.MOST_REPORTS:
        message = (
            f"The gains would make about {reports:,.0f} reports, and the limit is "
            f"{simulations.MOST_REPORTS:,}. Dual averaging makes one per proposal. {remedy}"
        )
        yield error("limit_exceeded", "proposals", message)


def _reports(gain: AnyGain, request: SimulationRequest) -> float:
    """A generous estimate: rounding down can halve a lease."""
    proposals = request.proposals * request.chains
    if isinstance(gain, Schedule):
        total = total_gain(gain, 0, proposals)
    else:
        total = _AUTO_TOTAL_GAIN if isinstance(gain, AutoGain) else inf
    return float(min(proposals, 2 * request.chains * (total + proposals**0.4)))
