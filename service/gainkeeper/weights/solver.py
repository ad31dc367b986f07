"""The weights under which the slowest quantity gets an effective sample soonest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.arrays import Floats
from gainkeeper.weights.mixing import Mixing

_SHARPNESS = 8
"""Of the smooth maximum. Measured times are good to about 15%, so a sharper one fits noise."""
_GUARD_PENALTY = 20
"""On the squared logarithm of its excess. A guard then overshoots its limit by about a tenth."""


class CostModel(NamedTuple):
    mixing: Mixing
    corrections: Floats
    """For each usable quantity, its true autocorrelation time over the predicted one."""
    guards: NDArray[np.bool_]
    seconds: Floats
    """For each operator, the time of a proposal."""
    declared: Floats

    def costs(self, weights: Floats) -> Floats:
        """For each usable quantity, the time of an effective sample."""
        return self.corrections * self.mixing.times(weights)[0] * float(weights @ self.seconds)

    def speedup(self, weights: Floats) -> float:
        before, after = (self.costs(w)[~self.guards].max() for w in (self.declared, weights))
        return float(before / after)


def best_weights(model: CostModel, floors: Floats, free: NDArray[np.bool_]) -> Floats:
    """Each operator gets its floor, and the `free` ones share the rest.

    A guard may be as slow as it was under the declared weights, or as the slowest other quantity.
    """
    from scipy.optimize import minimize  # It takes 0.3 s and 30 MB, which most services never need.

    guards, rest = model.guards, 1 - floors.sum()
    allowed = np.log(model.costs(model.declared))[guards]

    def weights_at(position: Floats) -> tuple[Floats, Floats]:
        shares = np.zeros(len(floors))
        shares[free] = _softmax(position)[1]
        return floors + rest * shares, shares

    def objective(position: Floats) -> tuple[float, Floats]:
        weights, shares = weights_at(position)
        times, gradient = model.mixing.times(weights)
        step_seconds = weights @ model.seconds
        costs = np.log(model.corrections * times * step_seconds)
        slowest, blame = _softmax(_SHARPNESS * costs[~guards])
        slowest /= _SHARPNESS
        excess = (costs[guards] - np.maximum(allowed, slowest)).clip(min=0)
        factors = np.empty(len(costs))
        factors[guards] = 2 * _GUARD_PENALTY * excess
        factors[~guards] = blame * (1 - factors[guards][allowed < slowest].sum())
        slopes = rest * (gradient(factors) + factors.sum() * model.seconds / step_seconds)
        return slowest + _GUARD_PENALTY * excess @ excess, (shares * (slopes - shares @ slopes))[
            free
        ]

    start, options = np.zeros(free.sum()), {"ftol": 1e-5, "maxiter": 200}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    return weights_at(found.x)[0]


def _softmax(values: Floats) -> tuple[float, Floats]:
    """The logarithm of the sum of exponentials, and its gradient."""
    total = np.logaddexp.reduce(values)
    return float(total), np.exp(values - total)
