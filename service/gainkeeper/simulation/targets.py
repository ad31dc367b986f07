"""The built-in targets. Each can be drawn from exactly, so a chain needs no burn-in."""

from math import exp, inf, log, log1p
from typing import NamedTuple

import numpy as np

from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.simulations import TargetName

NORMAL, STUDENT, FUNNEL, INTERVAL, MIXTURE = range(5)


class Target(NamedTuple):
    """A distribution and its sampler. Compiled loops read it, so it holds plain numbers."""

    family: int
    dimension: int
    acceptance: float
    """The usual target for its sampler."""
    shape: float = 1.0
    """Normal: the last coordinate's width, rising evenly from 1. Student: degrees of freedom.
    Funnel: the width of the log variance. Mixture: the second part's width."""
    separation: float = 0.0
    """Mixture: the second part's mean. The first is a standard normal of equal mass."""
    leaps: int = 0
    """The most leapfrog steps in a proposal: 0 is a random walk, and 1 is MALA."""


TARGETS: dict[TargetName, Target] = {
    "normal": Target(NORMAL, 1, 0.44),
    "normal_20": Target(NORMAL, 20, 0.234),
    "student_t": Target(STUDENT, 1, 0.44, shape=3.0),
    "mala": Target(NORMAL, 10, 0.574, leaps=1),
    "funnel": Target(FUNNEL, 2, 0.35),
    "interval": Target(INTERVAL, 1, 0.44),
    "heavy_tailed": Target(STUDENT, 3, 0.32, shape=2.0),
    "bimodal": Target(MIXTURE, 1, 0.44, shape=0.5, separation=5.0),
    "hmc": Target(NORMAL, 10, 0.8, shape=4.0, leaps=10),
    "spike": Target(MIXTURE, 1, 0.44, shape=0.001),
    "neal_funnel": Target(FUNNEL, 10, 0.234, shape=3.0),
}


def width(target: Target, axis: int) -> float:
    """Of a normal target."""
    return 1 + (target.shape - 1) * axis / max(1, target.dimension - 1)


def log_density(target: Target, x: Floats) -> float:
    if target.family == INTERVAL:
        return 0.0 if 0 < x[0] < 1 else -inf
    if target.family == MIXTURE:
        first = -(x[0] ** 2) / 2
        second = -(((x[0] - target.separation) / target.shape) ** 2) / 2 - log(target.shape)
        return float(np.logaddexp(first, second))
    squares = 0.0
    for axis in range(1 if target.family == FUNNEL else 0, len(x)):
        squares += (x[axis] / width(target, axis) if target.family == NORMAL else x[axis]) ** 2
    if target.family == STUDENT:
        return -(target.shape + len(x)) / 2 * log1p(squares / target.shape)
    if target.family == FUNNEL:
        level = float(x[0])
        return -(level**2 / target.shape**2 + (len(x) - 1) * level + squares * exp(-level)) / 2
    return -squares / 2


def exact_draws(target: Target, count: int, random: np.random.Generator) -> Floats:
    if target.family == INTERVAL:
        return random.random((count, 1))
    draws = random.standard_normal((count, target.dimension))
    if target.family == NORMAL:
        draws *= [width(target, axis) for axis in range(target.dimension)]
    elif target.family == STUDENT:
        draws *= np.sqrt(target.shape / random.chisquare(target.shape, (count, 1)))
    elif target.family == FUNNEL:
        draws[:, 0] *= target.shape
        draws[:, 1:] *= np.exp(draws[:, :1] / 2)
    else:
        second = random.random(count) < 0.5
        draws[second] = target.separation + target.shape * draws[second]
    return draws
