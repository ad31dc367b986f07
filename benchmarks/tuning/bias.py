"""Whether adapting bends the answer."""

from math import pi, sqrt

import numpy as np
from scipy.stats import norm, sem

from benchmarks.tables import heading, row
from benchmarks.tuning.peers import BEAST, run_peer
from benchmarks.tuning.settling import AUTO
from gainkeeper.schemas.rules import AutoGain
from gainkeeper.simulation.comparison import initial_state
from gainkeeper.simulation.samplers import ideal_size
from gainkeeper.simulation.scenario import Scenario, run
from gainkeeper.simulation.targets import TARGETS

STATISTICS = {
    "x": lambda x: x,
    "x²": np.square,
    "abs(x)": np.abs,
    "abs(x) < 1": lambda x: np.abs(x) < 1,
}
STANDARD_NORMAL = {"x": 0, "x²": 1}
MOMENTS = {
    "normal": STANDARD_NORMAL,
    "normal_20": STANDARD_NORMAL,
    "student_t": {"x": 0, "abs(x)": 2 * sqrt(3) / pi},
    "mala": STANDARD_NORMAL,
    "funnel": STANDARD_NORMAL,
    "interval": {"x": 1 / 2, "x²": 1 / 3},
    "heavy_tailed": {"abs(x) < 1": 1 / sqrt(3)},
    "bimodal": {"x": 5 / 2, "x²": (1 + 5**2 + 0.5**2) / 2},
    "hmc": STANDARD_NORMAL,
}
SPIKE_WIDTHS = 0.01, 0.001, 0.0003, 0.0001
RUNS_BY_LENGTH = {100_000: 200, 1_000_000: 30}


def draws_of(rule, target, proposals, start, seed):
    """Chains start from an exact draw, so all bias comes from adapting."""
    scenario = Scenario(target, proposals)
    if rule != AUTO:
        return run_peer(rule, scenario, start, seed)[1]
    operator = initial_state(AutoGain(kind="auto"), start, target.acceptance)
    return np.concatenate([moment.segment.draws for moment in run(operator, scenario, seed)])


def moments():
    heading(
        "`auto` from starts wrong by 1e6: 40 runs of 100,000 proposals, none discarded",
        *("Target", "Mean of", "Truth", "Estimate", "Standard errors off"),
    )
    for index, (name, truths) in enumerate(MOMENTS.items()):
        target = TARGETS[name]
        starts = ideal_size(target, target.acceptance) * np.tile([1e-6, 1e6], 20)
        runs = [draws_of(AUTO, target, 100_000, s, (seed, index)) for seed, s in enumerate(starts)]
        for statistic, truth in truths.items():
            means = [STATISTICS[statistic](draws).mean() for draws in runs]
            off = (np.mean(means) - truth) / sem(means)
            row(name, statistic, f"{truth:.4f}", f"{np.mean(means):.4f}", f"{off:+.1f}")


def sticky_cases():
    """Each with the error of a run: in the mass near the spike, or in the mean log variance."""
    for acceptance in (0.234, 0.44):
        for width in SPIKE_WIDTHS:
            mass = norm.cdf(4) + norm.cdf(4 * width) - 1
            yield (
                f"Spike {width:g}, target {acceptance}",
                TARGETS["spike"]._replace(shape=width, acceptance=acceptance),
                lambda x, width=width, mass=mass: np.mean(np.abs(x) < 4 * width) - mass,
            )
    yield "Neal's funnel, target 0.234", TARGETS["neal_funnel"], np.mean


def sticky():
    for proposals, runs in RUNS_BY_LENGTH.items():
        title = f"Bias after {proposals:,} proposals, {runs} runs"
        heading(title, "Target", AUTO, BEAST, "Excess, in standard errors")
        for name, target, error_of in sticky_cases():
            seeds = [(1000 + seed, proposals) for seed in range(runs)]
            errors = [
                [error_of(draws_of(rule, target, proposals, 1.0, seed)) for seed in seeds]
                for rule in (AUTO, BEAST)
            ]
            biases, noise = np.mean(errors, axis=1), sem(errors, axis=1)
            cells = (f"{bias:+.3f} ± {se:.3f}" for bias, se in zip(biases, noise, strict=True))
            row(name, *cells, f"{(abs(biases[0]) - abs(biases[1])) / np.hypot(*noise):+.1f}")
