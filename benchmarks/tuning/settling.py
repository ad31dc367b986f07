"""Time to settle, final error and time to recover, on every target."""

from math import log

import numpy as np
from scipy.stats import gmean

from benchmarks.tables import heading, row
from benchmarks.tuning.peers import BEAST, STAN, run_peer
from gainkeeper.schemas.rules import AutoGain
from gainkeeper.schemas.simulations import Shift
from gainkeeper.simulation.comparison import initial_state, repeat
from gainkeeper.simulation.samplers import ideal_size
from gainkeeper.simulation.scenario import ErrorTrace, Scenario
from gainkeeper.simulation.targets import MIXTURE, NORMAL, STUDENT, TARGETS, Target

AUTO = "`auto`"
RULES = AUTO, STAN, BEAST
DESIGNED_ON = {name: TARGETS[name] for name in TARGETS if name not in ("spike", "neal_funnel")}
HELD_OUT = {
    "Cauchy": Target(STUDENT, 1, 0.44, shape=1.0),
    "t with 4 degrees, 10 dimensions": Target(STUDENT, 10, 0.234, shape=4.0),
    "Widths 1 and 10, mixed": Target(MIXTURE, 1, 0.44, shape=10.0),
    "MALA, widths 1 to 30": Target(NORMAL, 5, 0.574, shape=30.0, leaps=1),
}
START_RATIOS = 1e-6, 1e-3, 1e3, 1e6
SEEDS = range(1000, 1031)


def rows_of(rule, scenario, ideal, start_ratio, seed):
    start = ideal * start_ratio
    if rule == AUTO:
        operator = initial_state(AutoGain(kind="auto"), start, scenario.target.acceptance)
        error_trace = repeat(operator, scenario, ideal, seed).error_trace
    else:
        positions, _ = run_peer(rule, scenario, start, seed)
        error_trace = ErrorTrace(np.arange(len(positions), dtype=float), positions - log(ideal))
    return error_trace.shifted(scenario.shift)


def measure(rule, target):
    """Medians over seeds. Settling is from the worst start, and recovery is by direction."""
    ideal = ideal_size(target, target.acceptance, 4_000_000)
    times, errors = [], []
    for index, ratio in enumerate(START_RATIOS):
        scenario = Scenario(target, 20_000)
        rows_by_part = [rows_of(rule, scenario, ideal, ratio, (seed, index)) for seed in SEEDS]
        times.append(
            np.median([error_trace.settling_time(0, 20_000) for error_trace in rows_by_part])
        )
        errors += [error_trace.error(10_000, 20_000) for error_trace in rows_by_part]

    def recovery(factor, seed):
        at = 9_700 + 20 * (seed - SEEDS.start)  # So that shifts fall anywhere within a lease.
        scenario = Scenario(target, 25_000, shift=Shift(at=at, factor=factor))
        return rows_of(rule, scenario, ideal, 1, (seed,)).settling_time(at, 25_000)

    recoveries = [np.median([recovery(factor, seed) for seed in SEEDS]) for factor in (1e-3, 1e3)]
    return max(times), np.median(errors), np.quantile(errors, 0.95), *recoveries


def settling():
    names = DESIGNED_ON | HELD_OUT
    figures = np.array([[measure(rule, target) for rule in RULES] for target in names.values()])
    titles = {
        "Proposals until within a factor of 2 for good": ",.0f",
        "RMS log error over proposals 10,000 to 20,000": ".4f",
        "The same, 95th percentile": ".4f",
        "Proposals to recover from a 1000-fold narrowing": ",.0f",
        "Proposals to recover from a 1000-fold widening": ",.0f",
    }
    for (title, form), table in zip(titles.items(), figures.transpose(2, 0, 1), strict=True):
        heading(title, "Target", *RULES, "Ratios")
        means = {"Held out": gmean(table[len(DESIGNED_ON) :]), "All": gmean(table)}
        for name, cells in (dict(zip(names, table, strict=True)) | means).items():
            ratios = ", ".join(f"{peer / cells[0]:.2f}" for peer in cells[1:])
            row(name, *(format(cell, form) for cell in cells), ratios)
