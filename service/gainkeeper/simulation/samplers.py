"""Metropolis samplers for the built-in targets."""

from functools import lru_cache
from math import exp, isnan, log
from typing import NamedTuple

import numpy as np

from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.simulation.targets import Target, exact_draws, log_density, width

_BLOCK = 20_000


class Segment(NamedTuple):
    """What some proposals of one size came to."""

    accepted: int
    acceptance: float
    """The sum of their acceptance probabilities."""
    draws: Floats
    """The first coordinate after each."""


class Sampler:
    """Its random numbers do not depend on how its proposals are cut into segments."""

    def __init__(self, target: Target, random: np.random.Generator) -> None:
        self._target = target
        self._position = exact_draws(target, 1, random)[0]
        self._normals, self._uniforms = random.spawn(2)

    def run(self, size: float, count: int) -> Segment:
        normals = self._normals.standard_normal((count, self._target.dimension))
        uniforms = self._uniforms.random((count, 2))
        # Numba reads a plain tuple many times faster than a named one.
        return Segment(*_run(tuple(self._target), self._position, size, normals, uniforms))


def propose(
    target: Target, x: Floats, size: float, noise: Floats, jitter: float, proposal: Floats
) -> float:
    """Fill `proposal`, and give the probability of accepting it."""
    log_alpha = 0.0
    leaps = 1 + int(jitter * target.leaps)  # A fixed number would resonate with the target.
    for axis in range(len(x)):
        position, momentum = x[axis], noise[axis]
        if target.leaps == 0:
            position += size * momentum
        else:
            half_kick = size / 2 / width(target, axis) ** 2
            for _ in range(leaps):
                momentum -= half_kick * position
                position += size * momentum
                momentum -= half_kick * position
            log_alpha += (noise[axis] ** 2 - momentum**2) / 2
        proposal[axis] = position
    log_alpha += log_density(target, proposal) - log_density(target, x)
    return 0.0 if isnan(log_alpha) else exp(min(log_alpha, 0.0))


@compiled(propose, log_density, width)
def _run(
    fields: tuple[float, ...], x: Floats, size: float, normals: Floats, uniforms: Floats
) -> tuple[int, float, Floats]:
    target = Target(*fields)  # type: ignore[arg-type]
    accepted, acceptance = 0, 0.0
    proposal, draws = np.empty(len(x)), np.empty(len(normals))
    for row in range(len(normals)):
        chance = propose(target, x, size, normals[row], uniforms[row, 0], proposal)
        acceptance += chance
        if uniforms[row, 1] < chance:
            accepted += 1
            x[:] = proposal
        draws[row] = x[0]
    return accepted, acceptance, draws


@compiled(propose, log_density, width)
def _mean_acceptance(
    target: Target, starts: Floats, normals: Floats, jitters: Floats, size: float
) -> float:
    total, proposal = 0.0, np.empty(target.dimension)
    for row in range(len(starts)):
        total += propose(target, starts[row], size, normals[row], jitters[row], proposal)
    return total / len(starts)


@lru_cache(maxsize=64)
def ideal_size(target: Target, acceptance: float, draws: int = 1_000_000) -> float:
    """The size at which a stationary chain has this acceptance. A million draws give about 0.1%."""
    from scipy.optimize import brentq

    random = np.random.default_rng(0)

    def block() -> tuple[Floats, Floats, Floats]:
        normals = random.standard_normal((_BLOCK, target.dimension))
        return exact_draws(target, _BLOCK, random), normals, random.random(_BLOCK)

    def excess(log_size: float, sample: tuple[Floats, Floats, Floats]) -> float:
        return _mean_acceptance(target, *sample, exp(log_size)) - acceptance

    pilot = block()
    rough = brentq(excess, log(1e-9), log(1e9), args=(pilot,), xtol=1e-4)
    slope = (excess(rough + 0.05, pilot) - excess(rough - 0.05, pilot)) / 0.1
    return exp(rough - np.mean([excess(rough, block()) for _ in range(draws // _BLOCK)]) / slope)
