"""A warm-up for BlackJAX's kernels. The service tunes, and this module only passes numbers on."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from gainkeeper.client.adapters import STEP, WATCHED_STEPS, is_stuck, log_of, new_name, nuts_config
from gainkeeper.client.client import Client
from gainkeeper.schemas.warmups import Form


class Warmup:
    """Use it in place of `blackjax.window_adaptation`, for `nuts`, `hmc` and their like.

    The covariance is dense if the dimension allows it. `fixed` are further parameters of the
    kernel, such as `num_integration_steps`.
    """

    def __init__(
        self,
        algorithm: Any,
        logdensity_fn: Callable[..., Any],
        *,
        client: Client | None = None,
        covariance: Form | None = None,
        target_acceptance: float | None = None,
        **fixed: Any,
    ) -> None:
        self._client = client or Client()
        self._covariance, self._target, self._fixed = covariance, target_acceptance, fixed

        def advance(keys: Any, states: Any, step: Any, parameters: Any) -> Any:
            kernel = algorithm(logdensity_fn, **parameters, **fixed)

            def advance_one(chain: Any) -> Any:
                state, info = kernel.step(jax.random.fold_in(chain[0], step), chain[1])
                return state, info, _flat(state.position), _flat(state.logdensity_grad)

            return jax.lax.map(advance_one, (keys, states))

        self._init = jax.jit(jax.vmap(lambda position: algorithm.init(position, logdensity_fn)))
        self._advance = jax.jit(advance)

    def run(
        self,
        rng_key: Any,
        position: Any,
        num_steps: int = 300,
        *,
        chains: int | None = None,
        name: str | None = None,
    ) -> tuple[tuple[Any, dict[str, Any]], Any]:
        """Give `(state, parameters), infos`. Then use `algorithm(logdensity_fn, **parameters)`.

        With `chains`, the position and the state have a first axis of that length. Each chain takes
        `num_steps`, and all tune one kernel. `name` is that of the new run.
        """
        positions = position if chains else jax.tree.map(lambda x: jnp.asarray(x)[None], position)
        if {np.shape(x)[:1] for x in jax.tree.leaves(positions)} != {(count := chains or 1,)}:
            raise ValueError(f"Give every part of `position` a first axis of {chains} chains.")
        states, keys, infos = self._init(positions), jax.random.split(rng_key, count), []
        flat = _flat(states.position)
        config = nuts_config(flat.size // count, self._covariance, self._target, num_steps * count)

        with self._client.open_run(name or new_name("blackjax"), config) as run:
            tuned, factor = run.operators[STEP], None
            for step in range(num_steps + 1):
                if tuned.factor is not factor:
                    factor = tuned.factor
                    inverse_mass = jnp.asarray(factor @ factor.T, flat.dtype)
                parameters = {"step_size": tuned.value, "inverse_mass_matrix": inverse_mass}
                if step < num_steps:
                    states, info, draws, gradients = self._advance(keys, states, step, parameters)
                    infos.append(jax.device_get(info))
                    tuned.record(log_of(infos[-1].acceptance_rate), draw=draws, gradient=gradients)
                    if len(infos) % WATCHED_STEPS == 0:
                        states = _restart_stuck(states, infos[-WATCHED_STEPS:])

        trace = jax.tree.map(lambda *each: np.stack(each), *infos)
        if not chains:
            states = jax.tree.map(lambda x: x[0], states)
            trace = jax.tree.map(lambda x: x[:, 0], trace)
        return (states, parameters | self._fixed), trace


def _restart_stuck(states: Any, infos: list[Any]) -> Any:
    stuck = is_stuck([info.acceptance_rate for info in infos])
    if stuck.all() or not stuck.any():
        return states
    message = f"The chains {np.flatnonzero(stuck).tolist()} were stuck, and restart from another."
    warnings.warn(message, RuntimeWarning, stacklevel=3)
    sources = np.where(stuck, stuck.argmin(), np.arange(len(stuck)))
    return jax.tree.map(lambda x: x[sources], states)


def _flat(tree: Any) -> Any:
    return ravel_pytree(tree)[0]
