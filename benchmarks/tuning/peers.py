"""The rules of BEAST and Stan as they run at home: in the sampler's loop, after every proposal."""

from math import exp, log, sqrt

import numpy as np

from gainkeeper.numerics.jit import compiled
from gainkeeper.simulation.samplers import propose
from gainkeeper.simulation.targets import exact_draws, log_density, width

BEAST, STAN = "Exponent 0.6", "Dual averaging"


@compiled(propose, log_density, width)
def _sample(target, x, position, stan, proposals, shift_at, shift_factor, random):
    shown, draws = np.empty(proposals + 1), np.empty(proposals)
    noise, proposal = np.empty(len(x)), np.empty(len(x))
    shown[0], anchor, shortfall = position, position + log(10), 0.0
    for k in range(1, proposals + 1):
        for axis in range(len(x)):
            noise[axis] = random.standard_normal()
        size = exp(position) / (shift_factor if k > shift_at else 1.0)
        chance = propose(target, x, size, noise, random.random(), proposal)
        if random.random() < chance:
            x[:] = proposal
        if stan:
            shortfall += (target.acceptance - chance - shortfall) / (k + 10)
            position = anchor - sqrt(k) * shortfall / 0.05
            shown[k] = shown[k - 1] + k**-0.75 * (position - shown[k - 1])
        else:
            position += (k + 1) ** -0.6 * (chance - target.acceptance)
            shown[k] = position
        draws[k - 1] = x[0]
    return shown, draws


def run_peer(peer, scenario, start, seed):
    """The logarithm of the value (Stan's averaged one) from the start on, and the draws."""
    random = np.random.default_rng(seed)
    target, proposals, _, shift = scenario
    x = exact_draws(target, 1, random)[0]
    at, factor = (shift.at, shift.factor) if shift else (proposals, 1.0)
    return _sample(target, x, log(start), peer == STAN, proposals, at, factor, random)
