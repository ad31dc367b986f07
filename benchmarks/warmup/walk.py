"""Evaluations until a random walk is tuned: ours through the client, and three known rules."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.warmup.measures import largest_error
from benchmarks.warmup.posteriors import posterior
from gainkeeper.operators.types import default_target
from tests.support.api import new_name

PEERS = "Haario", "Robust", "Latter half"
WIDEST_RATIO = 2.5
LENGTHS = {"diamonds": 30_000, "radon": 100_000}
_EVERY = 20


def length(name):
    return LENGTHS.get(name, 15_000)


def form(name):
    """No walk learns 76,000 covariances in this many steps."""
    return "diagonal" if name == "radon" else "dense"


@cache
def _whitening(name):
    return np.linalg.inv(np.linalg.cholesky(posterior(name).covariance))


def is_shaped(name, factor):
    """Whether its widest and narrowest axes, in units of the posterior's, are within the ratio."""
    if factor.ndim == 1:
        axes = np.diag(_whitening(name)) * np.asarray(factor)
    else:
        axes = np.linalg.svd(_whitening(name) @ factor, compute_uv=False)
    return axes.max() <= WIDEST_RATIO * axes.min()


def tuned_after(name, draws, last_misshapen):
    """The chain has reached the bulk, and the shape stays right. The run's length if never."""
    dimension = draws.shape[1]
    whitening = _whitening(name)
    offsets = draws - posterior(name).mean
    white = offsets @ whitening.T if form(name) == "dense" else offsets * np.diag(whitening)
    in_bulk = (white**2).sum(axis=1) < dimension + 3 * np.sqrt(2 * dimension)
    return int(max(in_bulk.argmax() if in_bulk.any() else len(draws), last_misshapen))


def run_ours(client, name, seed, *, separate=False):
    """Evaluations until tuned, the largest error of the latter half, the calls, and any warning.

    With `separate`, the covariance is a part of its own, which gets the draws 200 at a time.
    """
    log_density, x = posterior(name).log_density, posterior(name).start(seed)
    walk = {"id": "w", "type": "random_walk", "dimension": len(x)}
    config = {"operators": [walk | {"covariance": form(name)}]}
    if separate:
        config = {"operators": [walk], "covariances": [{"id": "c", "dimension": len(x)}]}
    random, height = np.random.default_rng([seed, 1]), float(log_density(x))
    draws, factor, misshapen = np.empty((length(name), len(x))), None, 0

    with client.open_run(new_name(), config) as run:
        w = run.operators["w"]
        for step, slack in enumerate(random.exponential(size=len(draws)).tolist()):
            if factor is not (given := run.covariances["c"].factor if separate else w.factor):
                factor, matrix = given, np.asanyarray(given)
                shaped = is_shaped(name, matrix)
            y = x + w.value * (matrix @ random.standard_normal(len(x)))
            proposed = float(log_density(y))
            log_alpha = proposed - height if proposed > -np.inf else -np.inf
            if accepted := log_alpha > -slack:
                x, height = y, proposed
            draws[step], misshapen = x, misshapen if shaped else step + 1
            if not separate:
                w.record(log_alpha, accepted, draw=x, proposal=y, log_density=proposed)
                continue
            w.record(log_alpha, accepted)
            if step % 200 == 199:
                run.report(covariances={"c": draws[step - 199 : step + 1]})
    warned = any(each.severity == "warning" for each in client.diagnostics(run.name).findings)
    client.delete_run(run.name)
    return *_judge(name, draws, misshapen), run.calls, warned


def _judge(name, draws, misshapen):
    latter = draws[len(draws) // 2 :: max(1, draws.shape[1] // 8)]
    return tuned_after(name, draws, misshapen), largest_error(latter, posterior(name))


@partial(jax.jit, static_argnums=(0, 1))
def _peer_chain(peer, name, key, start):
    """Haario, Saksman and Tamminen (2001) or the same on the latter half of the draws, both with a
    step size under exponent 0.6; or Vihola's robust adaptive Metropolis (2012)."""
    log_density, d, dense = posterior(name).log_density, len(start), form(name) == "dense"
    target = default_target("random_walk", d)
    outer = jnp.outer if dense else jnp.multiply
    times = jnp.matmul if dense else jnp.multiply
    root = jnp.linalg.cholesky if dense else jnp.sqrt
    identity = jnp.eye(d) if dense else jnp.ones(d)

    def step(state, k):
        x, height, size, factor, moves = state
        normal_key, uniform_key = jax.random.split(jax.random.fold_in(key, k))
        z = jax.random.normal(normal_key, (d,))
        proposed = log_density(y := x + jnp.exp(size) * times(factor, z))
        chance = jnp.nan_to_num(jnp.exp(jnp.minimum(proposed - height, 0)))
        accepted = jax.random.uniform(uniform_key) < chance
        x, height = jnp.where(accepted, y, x), jnp.where(accepted, proposed, height)
        if peer == "Robust":
            gain, axis = jnp.minimum(1, d * (k + 1) ** (-2 / 3)), times(factor, z)
            factor = root(
                times(factor, factor.T) + gain * (chance - target) * outer(axis, axis) / (z @ z)
            )
        else:
            size += (k + 2) ** -0.6 * (chance - target)
        return (x, height, size, factor, moves + accepted), x

    def block(carry, index):
        state, sums, squares = carry
        state, draws = jax.lax.scan(step, state, index * _EVERY + jnp.arange(_EVERY))
        if peer != "Robust":
            sums = sums.at[index + 1].set(sums[index] + draws.sum(axis=0))
            added = jax.vmap(outer)(draws, draws).sum(axis=0)
            squares = squares.at[index + 1].set(squares[index] + added)
            first = (index + 1) // 2 if peer == "Latter half" else 0
            count = (index + 1 - first) * _EVERY
            mean = (sums[index + 1] - sums[first]) / count
            covariance = (squares[index + 1] - squares[first]) / count - outer(mean, mean)
            factor = root(covariance + 1e-12 * identity)
            usable = jnp.isfinite(factor).all() & (state[4] > 2 * (d if dense else 10))
            state = (*state[:3], jnp.where(usable, factor, state[3]), state[4])
        return (state, sums, squares), (draws, state[3])

    blocks = length(name) // _EVERY
    state = start, log_density(start), 0.0, identity, 0
    carry = state, jnp.zeros((blocks + 1, d)), jnp.zeros((blocks + 1, *identity.shape))
    return jax.lax.scan(block, carry, jnp.arange(blocks))[1]


def run_peer(peer, name, seeds):
    def one(seed):
        chain = _peer_chain(peer, name, jax.random.key(seed), posterior(name).start(seed))
        draws, factors = map(np.asarray, chain)
        backwards = (i for i in reversed(range(len(factors))) if not is_shaped(name, factors[i]))
        return _judge(name, np.concatenate(draws), (next(backwards, -1) + 1) * _EVERY)

    return [one(seed) for seed in seeds]
