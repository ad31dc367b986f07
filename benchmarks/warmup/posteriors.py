"""Eight posteriors from posteriordb, in JAX. tests/reference/README.md describes them."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_sigmoid, sigmoid, softplus

from tests.support.needs import reference_json

jax.config.update("jax_enable_x64", True)

DESIGNED_ON = "kidiq", "arK", "diamonds", "eight_schools", "garch"
HELD_OUT = "dugongs", "wells", "radon"


def _log_slope(logit):
    return log_sigmoid(logit) + log_sigmoid(-logit)


def regression(x, n, rss, least_squares, xtx):
    offset = x[:-1] - least_squares
    return -(n - 1) * x[-1] - (rss + offset @ xtx @ offset) * jnp.exp(-2 * x[-1]) / 2


def eight_schools(x, y, sigma):
    z, mu, tau = x[:8], x[8], jnp.exp(x[9])
    squares = z @ z + (mu / 5) ** 2 + jnp.sum(((y - mu - tau * z) / sigma) ** 2)
    return x[9] - jnp.log1p((tau / 5) ** 2) - squares / 2


def garch(x, y, sigma1):
    level, arch = jnp.exp(x[1]), sigmoid(x[2])
    memory, squares = (1 - arch) * sigmoid(x[3]), (y - x[0]) ** 2
    _, variances = jax.lax.scan(
        lambda variance, square: (level + arch * square + memory * variance, variance),
        sigma1**2,
        squares,
    )
    jacobian = x[1] + _log_slope(x[2]) + log_sigmoid(-x[2]) + _log_slope(x[3])
    return jacobian - jnp.sum(jnp.log(variances) + squares / variances) / 2


def dugongs(x, age, length):
    errors, precision = length - x[0] + x[1] * (0.5 + sigmoid(x[2]) / 2) ** age, jnp.exp(x[3])
    prior = _log_slope(x[2]) + 1e-4 * (x[3] - precision) - x[:2] @ x[:2] / 2e6
    return prior + (len(age) * x[3] - precision * errors @ errors) / 2


def wells(x, distance, arsenic, switched):
    logits = x[0] + x[1] * distance / 100 + (x[2] + x[3] * distance / 100) * arsenic
    return switched @ logits - softplus(logits).sum()


def radon(x, homes, floor_sums, sums, floor_squares, floor_products, squares):
    z, (slope, mean, log_spread, log_noise) = x[:-4], x[-4:]
    levels = mean + jnp.exp(log_spread) * z
    rss = squares + slope * (slope * floor_squares - 2 * floor_products)
    rss += levels @ (homes * levels + 2 * slope * floor_sums - 2 * sums)
    prior = z @ z + (slope**2 + mean**2) / 100 + jnp.exp(2 * x[-2:]).sum()
    return x[-2:].sum() - homes.sum() * log_noise - (prior + rss * jnp.exp(-2 * log_noise)) / 2


_KINDS = {f.__name__: f for f in (regression, eight_schools, garch, dugongs, wells, radon)}


class Posterior(NamedTuple):
    log_density: Callable
    mean: np.ndarray
    covariance: np.ndarray
    """Of `radon`, the diagonal alone."""

    def start(self, *seed):
        return np.random.default_rng([*seed, 0]).uniform(-2, 2, len(self.mean))


@cache
def posterior(name):
    data = dict(reference_json("posteriors.json")[name])
    function = _KINDS[data.pop("kind")]
    data = {key: np.array(value, float) for key, value in data.items()}
    mean = data.pop("mean")
    covariance = np.diag(data.pop("variance")) if "variance" in data else data.pop("covariance")
    return Posterior(jax.jit(lambda x: function(x, **data)), mean, covariance)
