"""Experiments on the rules and leases, which tests run small and benchmarks run in full."""

from math import atan, log, pi

import numpy as np

from gainkeeper.operators.config import beast_gain
from gainkeeper.operators.leases import lease
from gainkeeper.operators.stages import RunContext, Stage
from gainkeeper.operators.update import averaged_value, next_gain_of, update_operator
from gainkeeper.schemas.operators import OperatorReport
from gainkeeper.schemas.rules import AutoGain, DualAveragingGain
from gainkeeper.simulation.comparison import initial_state, repeat
from gainkeeper.simulation.samplers import Sampler, ideal_size
from gainkeeper.simulation.scenario import Scenario

TUNING = RunContext(Stage.TUNING)
AUTO = AutoGain(kind="auto")
GAINS = {
    "exponent 0.6": beast_gain(0.6),
    "dual averaging": DualAveragingGain(kind="dual_averaging"),
    "auto": AUTO,
}


def after_report(operator, proposals, acceptance):
    report = OperatorReport(
        proposals=proposals, accepted=round(proposals * acceptance), mean_acceptance=acceptance
    )
    return update_operator(operator, report, None, TUNING)


def lease_of(operator):
    return lease(operator, TUNING, next_gain_of(operator, TUNING))


def walk_acceptance(size):
    """Of a normal random walk on a standard normal."""
    return 2 / pi * atan(2 / size)


def pooled_error(gain, target, chains, proposals, seeds):
    ideal = ideal_size(target, target.acceptance)
    operator = initial_state(gain, 1000 * ideal, target.acceptance)
    scenario = Scenario(target, proposals, chains)
    rows_by_part = [repeat(operator, scenario, ideal, (seed,)).error_trace for seed in seeds]
    return np.median([error_trace.error(proposals // 2, proposals) for error_trace in rows_by_part])


def oversized_errors(gain, target, size, reports):
    """The log error after each report of a sampler that ignores its lease."""
    ideal = ideal_size(target, target.acceptance)
    operator = initial_state(gain, 1000 * ideal, target.acceptance)
    chain, errors = Sampler(target, np.random.default_rng(0)), []
    for _ in range(reports):
        operator = after_report(operator, size, chain.run(operator.value, size).acceptance / size)
        errors.append(log((averaged_value(operator) or operator.value) / ideal))
    return errors


def count_calls(gain, stuck_acceptance, proposals):
    """20 random walks take turns. The first accepts at a fixed rate, unless that is None."""
    random = np.random.default_rng(0)
    operators = [initial_state(gain, 1.0, 0.234)] * 20
    calls = 0
    while operators[0].proposals * len(operators) < proposals:
        turns = min(map(lease_of, operators))
        rates = [walk_acceptance(operator.value) for operator in operators]
        if stuck_acceptance is not None:
            rates[0] = stuck_acceptance
        shares = (random.binomial(turns, rates) / turns).tolist()
        operators = [after_report(o, turns, s) for o, s in zip(operators, shares, strict=True)]
        calls += 1
    return calls
