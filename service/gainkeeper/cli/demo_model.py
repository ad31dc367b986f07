"""A hierarchical regression whose sampler has a covariance, an array of steps and tuned weights.

A group's mean is `y ~ Normal(a + b·t + c·t² + u, 1/√size)`, with `u ~ Normal(0, spread)`.
The priors of a, b, c and of the spread are flat.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gainkeeper.client import Client, LiveOperator
from gainkeeper.numerics.arrays import Floats

_GROUPS = 200
_CONFIG = {
    "schedule": {"tune_weights": True},
    "operators": [
        {"id": "spread", "type": "random_walk", "dimension": 1, "weight": 10},
        {"id": "effects", "type": "random_walk", "dimension": 1, "size": _GROUPS, "weight": 5},
        {"id": "curve", "type": "random_walk", "dimension": 3, "covariance": "dense", "weight": 1},
    ],
    "quantities": [{"id": name} for name in ("a", "b", "c", "spread")],
}


class _Chain:
    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng(abs(seed))
        self._design = np.vander(rng.uniform(0, 2, _GROUPS), 3, increasing=True)
        self._sizes = np.ceil(rng.lognormal(3, 1, _GROUPS))
        self._y = self._design @ [1, 2, -1] + rng.normal(0, np.sqrt(1 + 1 / self._sizes))
        self.curve: Floats = np.zeros(3)
        self._effects, self.spread = self._y.copy(), 1.0

    def _terms(self, curve: Floats, effects: Floats) -> Floats:
        """Each group's part of the log density."""
        errors = self._y - self._design @ curve - effects
        terms: Floats = -(self._sizes * errors**2 + (effects / self.spread) ** 2) / 2
        return terms

    def move_curve(self, operator: Any) -> None:
        """The effects move the other way, so the fit stays as it is."""
        step = operator.value * operator.factor @ self._rng.normal(size=3)
        curve, effects = self.curve + step, self._effects - self._design @ step
        log_alpha = float(
            np.sum(self._terms(curve, effects) - self._terms(self.curve, self._effects))
        )
        if accepted := self._rng.exponential() > -log_alpha:
            self.curve, self._effects = curve, effects
        operator.record(log_alpha, accepted, draw=self.curve)

    def move_effects(self, operator: LiveOperator) -> None:
        proposed = self._rng.normal(self._effects, operator.value)
        log_alpha = self._terms(self.curve, proposed) - self._terms(self.curve, self._effects)
        accepted = self._rng.exponential(size=_GROUPS) > -log_alpha
        self._effects = np.where(accepted, proposed, self._effects)
        operator.record(log_alpha)

    def move_spread(self, operator: LiveOperator) -> None:
        old, new = self.spread, abs(self._rng.normal(self.spread, operator.value))
        squares = self._effects @ self._effects
        log_alpha = float(_GROUPS * np.log(old / new) + squares * (old**-2 - new**-2) / 2)
        if accepted := self._rng.exponential() > -log_alpha:
            self.spread = new
        operator.record(log_alpha, accepted)


def sample_model(client: Client, name: str, steps: int, seed: int) -> float | None:
    """Gives the speed-up that the service expects of its weights."""
    chain = _Chain(seed)
    moves: dict[str, Callable[[LiveOperator], None]] = {
        "spread": chain.move_spread,
        "effects": chain.move_effects,
        "curve": chain.move_curve,
    }
    with client.open_run(name, _CONFIG | {"planned_steps": steps}) as run:
        weights = run.watch(lambda: [*chain.curve, chain.spread])
        for _ in range(steps):
            operator = weights.pick()
            moves[operator.id](operator)
    return weights.progress.speedup
