"""Effective draws per gradient of NUTS, after our warm-up and after each of BlackJAX's."""

from functools import cache, partial

import blackjax
import jax
import numpy as np
from blackjax.adaptation.low_rank_adaptation import build_growing_window_schedule

from benchmarks.warmup.measures import largest_error, smallest_effective_size
from benchmarks.warmup.posteriors import posterior
from gainkeeper.client.blackjax import Warmup
from tests.support.api import new_name

DRAWS = 1000
_GROWING = np.asarray(build_growing_window_schedule(300))
_AS_NUTPIE = {
    "gradient_based_init": True,
    "schedule_fn": lambda _steps: _GROWING,
    "buffer_policy": "accumulating",
    "recompute_every": 10,
}
PEERS = {
    "diagonal": (blackjax.window_adaptation, 1000),
    "dense": (partial(blackjax.window_adaptation, is_mass_matrix_diagonal=False), 1000),
    "low rank": (blackjax.window_adaptation_low_rank, 1000),
    "low rank, 300": (partial(blackjax.window_adaptation_low_rank, **_AS_NUTPIE), 300),
}


@cache
def _sampler(name):
    log_density = posterior(name).log_density

    @jax.jit
    def sample(key, position, parameters):
        kernel = blackjax.nuts(log_density, **parameters)

        def step(state, key):
            state, info = kernel.step(key, state)
            return state, (state.position, info.num_integration_steps)

        return jax.lax.scan(step, kernel.init(position), jax.random.split(key, DRAWS))[1]

    return sample


def judge(name, seed, position, parameters, warmup_gradients):
    """The smallest effective size per 1,000 gradients, and the largest error."""
    draws, gradients = map(np.asarray, _sampler(name)(jax.random.key(~seed), position, parameters))
    spent = int(warmup_gradients) + int(gradients.sum())
    return 1000 * smallest_effective_size(draws) / spent, largest_error(draws, posterior(name))


def run_peer(peer, name, seeds):
    adaptation, steps = PEERS[peer]
    warmup = adaptation(blackjax.nuts, posterior(name).log_density)

    @jax.jit
    def warm_up(key, start):
        (_, parameters), trace = warmup.run(key, start, steps)
        return trace.state.position[-1], parameters, trace.info.num_integration_steps.sum()

    starts = {seed: posterior(name).start(seed) for seed in seeds}
    return [judge(name, seed, *warm_up(jax.random.key(seed), x)) for seed, x in starts.items()]


@cache
def _warmup(client, name, covariance):
    return Warmup(blackjax.nuts, posterior(name).log_density, client=client, covariance=covariance)


def run_ours(client, name, seed, covariance="dense", chains=None):
    """The figures of `judge`, then the warm-up's gradients per chain, and its calls."""
    start, steps, run = posterior(name).start(seed), 300, new_name()
    if chains:
        start, steps = np.array([posterior(name).start(seed, c) for c in range(chains)]), 110
    (state, parameters), trace = _warmup(client, name, covariance).run(
        jax.random.key(seed), start, steps, chains=chains, name=run
    )
    gradients = trace.num_integration_steps.sum() / (chains or 1)
    ends = np.atleast_2d(state.position)
    yields, errors = zip(
        *(judge(name, seed + 100 * c, x, parameters, gradients) for c, x in enumerate(ends)),
        strict=True,
    )
    calls = client.get_run(run).revision  # Each call has made one.
    client.delete_run(run)
    return float(np.mean(yields)), max(errors), gradients, calls
