"""Many step sizes at once: one operator with a `size`, beside exponent 0.6 in NumPy."""

from math import pi, tan
from time import perf_counter

import numpy as np

from tests.support.api import new_name

TARGET = 0.44
_IDEAL = 2 / tan(TARGET * pi / 2)


class _Walks:
    """A one-dimensional walk on each of many normals, whose widths run from 0.1 to 10."""

    def __init__(self, size, seed):
        self.random = np.random.default_rng(seed)
        self.widths = np.geomspace(0.1, 10, size)
        self.x = self.widths * self.random.standard_normal(size)

    def sweep(self, steps):
        y = self.x + steps * self.random.standard_normal(len(steps))
        log_alpha = (self.x**2 - y**2) / (2 * self.widths**2)
        accepted = log_alpha > -self.random.standard_exponential(len(steps))
        self.x = np.where(accepted, y, self.x)
        return log_alpha, accepted

    def error(self, steps):
        return float(np.sqrt(np.mean(np.log(steps / (_IDEAL * self.widths)) ** 2)))


def run_numpy(size, sweeps, seed):
    """The root mean square log error at the end, and the seconds."""
    walks, steps, began = _Walks(size, seed), np.ones(size), perf_counter()
    for k in range(1, sweeps + 1):
        log_alpha, _ = walks.sweep(steps)
        steps *= np.exp((k + 1) ** -0.6 * (np.exp(np.minimum(log_alpha, 0)) - TARGET))
    return walks.error(steps), perf_counter() - began


def run_ours(client, size, sweeps, seed):
    """The same, and the calls. Opening and closing the run are included."""
    config = {"operators": [{"id": "w", "type": "random_walk", "dimension": 1, "size": size}]}
    walks, began = _Walks(size, seed), perf_counter()
    with client.open_run(new_name(), config) as run:
        w = run.operators["w"]
        for _ in range(sweeps):
            w.record(*walks.sweep(w.value))
    return walks.error(w.value), perf_counter() - began, run.calls + 3
