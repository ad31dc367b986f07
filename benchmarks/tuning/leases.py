"""Pooled chains, reports far above their lease, the number of calls, and replays."""

import time

import numpy as np

from benchmarks.tables import heading, row
from gainkeeper.operators.replay import Record, replay
from gainkeeper.simulation.comparison import initial_state
from gainkeeper.simulation.targets import TARGETS
from tests.support.tuning import GAINS, TUNING, count_calls, oversized_errors, pooled_error


def pooling():
    heading(
        "RMS log error over the second half of 2,000 proposals a chain, from a start wrong by 1000",
        *("Target", "Gain", "1 chain", "4", "16", "64"),
    )
    for name in ("normal_20", "hmc"):
        for label, gain in GAINS.items():
            seeds = range(3 if label == "dual averaging" else 11)
            errors = [pooled_error(gain, TARGETS[name], k, 2000, seeds) for k in (1, 4, 16, 64)]
            row(name, label, *(f"{error:.4f}" for error in errors))


def oversized():
    sizes = 100, 1000, 10_000
    heading(
        "The largest log error in reports 101 to 200, all of one size, from a start wrong by 1000",
        *("Target", "Gain", *(f"{size:,} a report" for size in sizes)),
    )
    steep = TARGETS["hmc"]._replace(dimension=1, shape=1.0, acceptance=0.65)
    targets = {"normal_20": TARGETS["normal_20"], "hmc": TARGETS["hmc"], "hmc, at a cliff": steep}
    for name, target in targets.items():
        for label, gain in GAINS.items():
            errors = [oversized_errors(gain, target, size, 200)[100:] for size in sizes]
            row(name, label, *(f"{np.abs(each).max():.3f}" for each in errors))


def calls():
    rates = 0.0, 0.1, 0.2, 0.6, 1.0
    heading(
        "Calls in 1,000,000 proposals of 20 operators with target 0.234, if one always accepts",
        *("Gain", "All healthy", *(f"{rate:.0%}" for rate in rates)),
    )
    for label in ("exponent 0.6", "auto"):
        row(label, *(count_calls(GAINS[label], rate, 1_000_000) for rate in (None, *rates)))


def replays():
    heading("Nanoseconds a replayed proposal, without HTTP; best of 5", "Gain", "Time")
    log_alpha = np.log(np.random.default_rng(0).random(500_000))
    record = Record(log_alpha > -0.7, log_alpha)
    for label, gain in GAINS.items():
        operator, times = initial_state(gain, 1.0, 0.5), []
        for _ in range(5):
            began = time.perf_counter()
            replay(operator, record, TUNING)
            times.append(time.perf_counter() - began)
        row(label, f"{min(times) / len(log_alpha) * 1e9:.0f}")
