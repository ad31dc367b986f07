"""Targets with known moments, and a step of a walk or of HMC as a sampler's author writes it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.support.needs import reference_json


class Known(NamedTuple):
    log_density: Callable
    gradient: Callable
    mean: np.ndarray
    covariance: np.ndarray

    def whitened(self, x):
        return np.linalg.solve(np.linalg.cholesky(self.covariance), x - self.mean)

    def draws(self, count, random):
        """Exact if it is normal."""
        return random.multivariate_normal(self.mean, self.covariance, count, method="cholesky")


def regression(name):
    data = {key: np.array(part) for key, part in reference_json("posteriors.json")[name].items()}

    def squares(x):
        offset = x[:-1] - data["least_squares"]
        return data["rss"] + offset @ data["xtx"] @ offset

    @np.errstate(all="ignore")
    def log_density(x):
        return float(-(data["n"] - 1) * x[-1] - squares(x) * np.exp(-2 * x[-1]) / 2)

    def gradient(x):
        slopes = np.append(data["xtx"] @ (data["least_squares"] - x[:-1]), squares(x))
        return slopes * np.exp(-2 * x[-1]) - np.eye(len(x))[-1] * (data["n"] - 1)

    return Known(log_density, gradient, data["mean"], data["covariance"])


def ridge(dimension, narrowest=1e-3):
    """A rotated normal whose widths run from `narrowest` to 1."""
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(dimension, dimension))).Q
    variances = np.geomspace(narrowest, 1, dimension) ** 2
    precision = axes / variances @ axes.T
    return Known(
        lambda x: -x @ precision @ x / 2,
        lambda x: -precision @ x,
        np.zeros(dimension),
        axes * variances @ axes.T,
    )


def axis_ratio(factor, covariance):
    """The factor's widest axis over its narrowest, in units of the covariance. 1 is exact."""
    return np.linalg.cond(np.linalg.solve(np.linalg.cholesky(covariance), factor))


def walk_step(operator, target, x, random):
    y = x + operator.value * (operator.factor @ random.normal(size=len(x)))
    log_alpha = (height := target.log_density(y)) - target.log_density(x)
    if accepted := log_alpha > -random.exponential():
        x = y
    operator.record(log_alpha, accepted, draw=x, proposal=y, log_density=height)
    return x


@np.errstate(all="ignore")
def hamiltonian_step(operator, target, x, random):
    factor, size = operator.factor, operator.value
    y, momentum = x, (first := random.normal(size=len(x)))
    for _ in range(random.integers(1, 8)):
        momentum = momentum + size / 2 * factor.T @ target.gradient(y)
        y = y + size * factor @ momentum
        momentum = momentum + size / 2 * factor.T @ target.gradient(y)
    gain = target.log_density(y) - target.log_density(x) + (first @ first - momentum @ momentum) / 2
    if (log_alpha := min(0, gain) if np.isfinite(gain) else -np.inf) > -random.exponential():
        x = y
    operator.record(log_alpha, draw=x, gradient=target.gradient(x))
    return x
