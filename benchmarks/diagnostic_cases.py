"""Runs whose trouble, or health, is known from how they were made.

A case takes a random generator and the lag-one correlation of its noise, and draws its settings.
The diagnostics were shaped on the cases in `DESIGN`, with seeds below 1,000, and on no others.
"""

from math import inf, log1p

import numpy as np
from scipy.special import ndtr, ndtri

from tests.support.gains import after_exploring, constant, power
from tests.support.histories import (
    Recording,
    best_step,
    metropolis,
    noise,
    smooth,
    streaky,
    tune,
)


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def either_way(rng, low, high):
    return between(rng, low, high) ** float(rng.choice([-1, 1]))


def walk(rng, correlation, gain, wrong_by=1.0, lengths=(5_000, 50_000), width=None):
    """`width` maps the share of the run that has passed to the target's width."""
    proposals, target = int(between(rng, *lengths)), float(rng.choice([0.234, 0.3, 0.44]))
    widths = width and width(np.linspace(0, 1, proposals))
    sampler = streaky(rng, proposals, correlation, widths)
    start = best_step(target) * wrong_by
    return tune(sampler, proposals, value=start, target_acceptance=target, gain=gain)


def stream(rng, correlation, gain, mean=lambda share: 0 * share, lengths=(400, 20_000), **more):
    """`mean` maps the share of the run that has passed to the mean, in noise deviations."""
    count = int(between(rng, *lengths))
    return smooth(
        mean(np.linspace(0, 1, count)) + noise(rng, count, correlation), gain=gain, **more
    )


def tuned_by_power(rng, correlation):
    return walk(rng, correlation, power(rng.uniform(0.55, 0.65), offset=1), either_way(rng, 1, 100))


def tuned_by_auto(rng, correlation):
    return walk(rng, correlation, {"kind": "auto"}, either_way(rng, 1, 1e6), (2_000, 20_000))


def tuned_by_dual_averaging(rng, correlation):
    return walk(rng, correlation, {"kind": "dual_averaging"}, either_way(rng, 1, 100), (150, 600))


def twenty_operators_replayed(rng, correlation):
    """Acceptances that hold the target whatever the value, which therefore wanders freely."""
    each, ids = int(between(rng, 300, 1_000)), [f"move{index}" for index in range(20)]
    operators = [{"id": key, "value": 1, "gain_exponent": 1} for key in ids]
    accepted = (ndtr(noise(rng, (each, 20), correlation / 2)) < 0.234).ravel().tolist()
    recording = Recording({"operators": operators})
    log_alpha = [0 if flag else -inf for flag in accepted]
    recording.replay(operator=ids * each, accepted=accepted, log_alpha=log_alpha)
    return recording


def together(rng, samplers, best, proposals):
    """Each operator has a sampler of its own, and all report together, as the client does."""
    named, made = {f"move{index}": sampler for index, sampler in enumerate(samplers)}, 0
    operators = [{"id": key, "value": best * either_way(rng, 1, 10)} for key in named]
    recording = Recording({"schedule": {"gain_exponent": 0.6}, "operators": operators})
    while made < proposals:
        count, tuned = max(1, int(made**0.6)), recording.run.state.operators
        reports = {key: sample(tuned[key].value, made, count) for key, sample in named.items()}
        recording.report(operators=reports)
        made += count
    return recording


def thirty_chains(rng, correlation):
    samplers = [streaky(rng, 2_000, correlation) for _ in range(30)]
    return together(rng, samplers, best_step(0.234), between(rng, 600, 1_800))


def out_of_reach(rng, correlation):
    return walk(rng, correlation, power(1, offset=1), either_way(rng, 3e3, 1e6))


def nearly_in_reach(rng, correlation):
    return walk(rng, correlation, power(1, offset=1), between(rng, 15, 100), (20_000, 200_000))


def target_keeps_moving(rng, correlation):
    factor = either_way(rng, 20, 200)
    return walk(rng, correlation, power(0.8), 1, (20_000, 200_000), lambda share: factor**share)


def gain_stays_large(rng, correlation):
    return walk(rng, correlation, constant(rng.uniform(0.3, 1)), lengths=(400, 1_500))


def averaged(rng, correlation):
    return stream(rng, correlation, power(rng.uniform(0.55, 1)))


def explored_then_smoothed(rng, correlation):
    count = 300 + int(between(rng, 100, 1_000))
    transient = 30 * np.exp(-np.arange(count) / 20)
    observations = transient[:, None] + noise(rng, (count, 7), correlation)
    return smooth(observations, gain=after_exploring(300, power(1)))


def gain_too_small(rng, correlation):
    gain = power(1, scale=between(rng, 0.005, 0.15))
    return stream(rng, correlation, gain, start=between(rng, 15, 1_000))


def mean_keeps_moving(rng, correlation):
    rise = between(rng, 15, 100)
    return stream(rng, correlation, power(1), lambda share: rise * share)


def smoothed_too_soon(rng, correlation):
    height = between(rng, 100, 1_000)
    return stream(rng, correlation, power(1), lambda share: height * np.exp(-share * 15))


def never_smoothed(rng, correlation):
    return stream(rng, correlation, constant(rng.uniform(0.1, 1)), start=0)


def mean_cycles(rng, correlation):
    height, cycles = between(rng, 5, 30), rng.uniform(8, 40)
    gain = power(rng.uniform(0.55, 0.8))
    return stream(rng, correlation, gain, lambda share: height * np.sin(2 * np.pi * cycles * share))


def m_step_flips(rng, correlation):
    count = int(between(rng, 200, 5_000))
    flips = between(rng, 20, 200) * (-1) ** np.arange(count)
    return smooth(flips + noise(rng, count, correlation), gain=power(0.7))


DESIGN = {
    ("operator", "healthy"): [
        tuned_by_power,
        tuned_by_auto,
        tuned_by_dual_averaging,
        twenty_operators_replayed,
        thirty_chains,
    ],
    ("operator", "stuck"): [out_of_reach],
    ("operator", "still_drifting"): [nearly_in_reach, target_keeps_moving],
    ("operator", "oscillating"): [gain_stays_large],
    ("statistic", "healthy"): [averaged, explored_then_smoothed],
    ("statistic", "stuck"): [gain_too_small],
    ("statistic", "still_drifting"): [mean_keeps_moving, smoothed_too_soon],
    ("statistic", "oscillating"): [never_smoothed, mean_cycles, m_step_flips],
}


def real_sampler(rng, correlation):
    """Metropolis on a Laplace density, or for correlated noise a Student t with long excursions."""
    return metropolis(rng, (lambda x: -2 * log1p(x * x / 3)) if correlation else lambda x: -abs(x))


def chain(rng, correlation, proposals, **operator):
    return tune(real_sampler(rng, correlation), int(proposals), target_acceptance=0.44, **operator)


def ten_real_chains(rng, correlation):
    samplers = [real_sampler(rng, correlation) for _ in range(10)]
    return together(rng, samplers, 7, between(rng, 500, 5_000))


def chain_tuned(rng, correlation):
    gain = [power(0.6, offset=1), power(0.66), {"kind": "auto"}][rng.integers(3)]
    start = 3 * either_way(rng, 1, 30)
    return chain(rng, correlation, between(rng, 3_000, 30_000), value=start, gain=gain)


def chain_started_well(rng, correlation):
    start = 3 * either_way(rng, 1, 1.5)
    return chain(rng, correlation, between(rng, 3_000, 30_000), value=start, gain_exponent=1)


def chain_with_tiny_gain(rng, correlation):
    gain = power(rng.uniform(0.6, 1), scale=between(rng, 1e-4, 1e-2))
    start = 3 * either_way(rng, 10, 1_000)
    return chain(rng, correlation, between(rng, 3_000, 30_000), value=start, gain=gain)


def target_shrinks_late(rng, correlation):
    when, factor = rng.uniform(0.1, 0.45), between(rng, 30, 1_000)
    return walk(rng, correlation, power(1), width=lambda share: 1 / factor ** (share > when))


def held_at_a_bound(rng, correlation):
    gain = [power(0.6), {"kind": "auto"}, {"kind": "dual_averaging"}][rng.integers(3)]
    return chain(rng, correlation, 2_000, value=0.01, upper=between(rng, 0.02, 0.3), gain=gain)


def chain_creeps(rng, correlation):
    gain, start = power(0.9, scale=0.3), 3 * either_way(rng, 30, 300)
    return chain(rng, correlation, between(rng, 10_000, 50_000), value=start, gain=gain)


def steep_curve_overshoots(rng, correlation):
    """Acceptance falls with the cube of the step, as MALA's does in many dimensions."""
    proposals = int(between(rng, 400, 1_500))
    sampler = streaky(
        rng, proposals, correlation, curve=lambda step: 2 * ndtr(ndtri(0.287) * step**3)
    )
    gain = power(0.6, scale=between(rng, 50, 150))
    return tune(sampler, proposals, value=1, target_acceptance=0.574, gain=gain)


def width_cycles(rng, correlation):
    factor, cycles = between(rng, 3, 10), rng.uniform(7, 14)
    return walk(
        rng,
        correlation,
        power(0.55, scale=3),
        lengths=(8_000, 20_000),
        width=lambda share: factor ** np.sin(2 * np.pi * cycles * share),
    )


def skewed_noise(rng, correlation):
    count = int(between(rng, 300, 5_000))
    squares = noise(rng, (count, 3), correlation) ** 2 * [1e-6, 1, 1e6]
    return smooth(squares, gain=power(rng.uniform(0.6, 1)))


def slow_noise_under_fast(rng, correlation):
    count = int(between(rng, 1_000, 20_000))
    observations = noise(rng, count) + 0.5 * noise(rng, count, correlation**0.2)
    return smooth(observations, gain=after_exploring(count // 2, power(0.8)))


def em(rng, correlation, gain, start, missing):
    """SAEM for a mean: each observation leans on the running value by the missing information."""
    recording, value = Recording({"statistics": [{"id": "s", "gain": gain, "start": start}]}), start
    for index, shock in enumerate(noise(rng, 300, correlation).tolist(), 1):
        report = {"iteration": index, "observations": [missing * value + shock]}
        recording.report(statistics={"s": report})
        value = recording.run.state.statistics["s"].value
    return recording


def em_explored(rng, correlation):
    return em(rng, correlation, after_exploring(100, power(0.7)), 100.0, rng.uniform(0.1, 0.7))


def em_unexplored(rng, correlation):
    return em(rng, correlation, power(1), between(rng, 100, 1_000), rng.uniform(0.6, 0.9))


def offset_too_large(rng, correlation):
    gain = power(0.7, offset=between(rng, 1e7, 1e9))
    return stream(rng, correlation, gain, lengths=(400, 5_000), start=-between(rng, 10, 100))


def chain_stops(rng, correlation):
    observations = noise(rng, int(between(rng, 200, 2_000)), correlation)
    stop = int(len(observations) * rng.uniform(0.1, 0.45))
    observations[stop:] = observations[stop]
    return smooth(observations, gain=after_exploring(5_000, power(1)))


def one_element_moves(rng, correlation):
    count = int(between(rng, 1_000, 10_000))
    observations = noise(rng, (count, 3, 3), correlation)
    observations[:, 1, 2] += between(rng, 20, 100) * np.sqrt(np.linspace(0, 1, count))
    return smooth(observations, gain=power(1))


def logarithmic_gain(rng, correlation):
    return stream(rng, correlation, {"kind": "logarithmic"}, start=0)


def modes_alternate(rng, correlation):
    count = int(between(rng, 500, 10_000))
    modes = np.arange(count) // (count / rng.uniform(18, 60)) % 2
    return smooth(between(rng, 10, 50) * modes + noise(rng, count, correlation), gain=power(0.6))


HELD_OUT = {
    ("operator", "healthy"): [chain_tuned, chain_started_well, ten_real_chains],
    ("operator", "stuck"): [chain_with_tiny_gain, target_shrinks_late, held_at_a_bound],
    ("operator", "still_drifting"): [chain_creeps],
    ("operator", "oscillating"): [steep_curve_overshoots, width_cycles],
    ("statistic", "healthy"): [skewed_noise, slow_noise_under_fast, em_explored],
    ("statistic", "stuck"): [offset_too_large, chain_stops],
    ("statistic", "still_drifting"): [em_unexplored, one_element_moves],
    ("statistic", "oscillating"): [logarithmic_gain, modes_alternate],
}
