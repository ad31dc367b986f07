"""A step method for PyMC. The service tunes, and this module only passes numbers on."""

from collections import deque
from secrets import token_hex
from typing import Any

import numpy as np
import pymc
from pymc.step_methods.hmc.quadpotential import QuadPotential, QuadPotentialDiag, QuadPotentialFull

from gainkeeper.client.adapters import STEP, WATCHED_STEPS, is_stuck, log_of, new_name, nuts_config
from gainkeeper.client.client import Client
from gainkeeper.client.errors import RefusedError
from gainkeeper.client.live_run import LiveRun
from gainkeeper.client.numpy_operators import Diagonal
from gainkeeper.schemas.warmups import Form

_STEPS_ALONE = 100
"""PyMC may start a chain after others have finished. Their kernel could not move it from its
starting point, so each chain first tunes in a run of its own."""


class _Metric(QuadPotential):  # type: ignore[misc]
    """Stands for whichever fixed potential has the service's factor, and keeps the last draw."""

    def __init__(self) -> None:
        super().__init__()
        self.dtype = pymc.floatX(0.0).dtype
        self.factor: Any = None
        self.last: dict[str, Any] = {}

    def use(self, factor: Any) -> None:
        if factor is not self.factor:
            kind = QuadPotentialFull if factor.ndim == 2 else QuadPotentialDiag
            self.factor, self._fixed = factor, kind(factor @ factor.T)

    def random(self) -> Any:
        self._fixed.rng = self.rng
        return self._fixed.random()

    def velocity(self, x: Any, out: Any = None) -> Any:
        return self._fixed.velocity(x, out)

    def energy(self, x: Any, velocity: Any = None) -> Any:
        return self._fixed.energy(x, velocity)

    def velocity_energy(self, x: Any, v_out: Any) -> Any:
        return self._fixed.velocity_energy(x, v_out)

    def update(self, sample: Any, grad: Any, tune: bool) -> None:
        self.last = {"draw": sample, "gradient": grad}


class NUTS(pymc.NUTS):  # type: ignore[misc]
    """Use it as `pm.sample(step=NUTS())`. All chains tune one kernel, and sample with it.

    `run` names the new run. The covariance is dense if the dimension allows it. Other arguments
    are those of `pymc.NUTS`, such as `target_accept`.
    """

    def __init__(
        self,
        vars: Any = None,
        *,
        client: Client | None = None,
        run: str | None = None,
        covariance: Form | None = None,
        **options: Any,
    ) -> None:
        metric = _Metric()
        super().__init__(
            vars, potential=metric, adapt_step_size=False, step_rand=self._step_size, **options
        )
        point = self._model.initial_point()
        dimension = sum(point[variable.name].size for variable in self.vars)
        self.client, self.run = client or Client(), run or new_name("pymc")
        self._config = nuts_config(dimension, covariance, self.target_accept)
        self._live: LiveRun | None = None
        self._acceptances: deque[float] = deque(maxlen=WATCHED_STEPS)
        self._value: float = self.step_size
        metric.use(np.ones(dimension).view(Diagonal))
        # A wrong address, setting or name should show before any process starts.
        self.client.validate(self._config)
        if any(each.name == self.run for each in self.client.list_runs(self.run)):
            raise ValueError(f"The run {self.run!r} exists. Delete it, or choose another name.")

    def _step_size(self, _own: float, rng: Any) -> float:
        return self._value

    def astep(self, q0: Any) -> Any:
        if self.tune and self.iter_count == 0:
            self._open_own()
        elif self.tune and self.iter_count == _STEPS_ALONE:
            self._join_pool()
        elif self.tune and self._is_stuck_in_pool():
            self._leave()
            self._open_own()
        q, (stats,) = super().astep(q0)
        stats["step_size"] = stats["step_size_bar"] = self._value
        if self._live is not None:
            tuned = self._live.operators[STEP]
            tuned.record(float(log_of(stats["mean_tree_accept"])), **self.potential.last)
            self._follow(self._live)
            self._acceptances.append(stats["mean_tree_accept"])
        return q, [stats]

    def stop_tuning(self) -> None:
        """The first chain to get here ends the tuning of all."""
        if self._live is not None:
            self._live.freeze()
            self._follow(self._live)
            self._leave()
        super().stop_tuning()

    def _open(self, name: str) -> None:
        self._live = self.client.open_run(name, self._config, mode="either", chain=token_hex(4))
        self._follow(self._live)

    def _open_own(self) -> None:
        self._open(f"{self.run}.{token_hex(4)}")

    def _is_stuck_in_pool(self) -> bool:
        pooled = self._live is not None and self._live.name == self.run
        return pooled and bool(is_stuck(self._acceptances))

    def _join_pool(self) -> None:
        """The pool continues the warm-up of the first chain to get here."""
        assert self._live is not None
        self._live.report()
        snapshot = self.client.get_snapshot(self._live.name) | {"origin": None}
        try:
            self.client.put_snapshot(self.run, snapshot)
        except RefusedError as refusal:
            if refusal.code != "revision_required":
                raise
        self._leave()
        self._open(self.run)

    def _leave(self) -> None:
        live, self._live = self._live, None
        assert live is not None
        live.close()
        if live.name != self.run:
            self.client.delete_run(live.name)

    def _follow(self, live: LiveRun) -> None:
        tuned = live.operators[STEP]
        self._value = tuned.value
        self.potential.use(tuned.factor)
