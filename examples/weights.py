"""Five operators for a normal with one long, narrow ridge. Only one of them moves along it.

The declared weights give that one 1% of the proposals. The service finds out that it is needed.
"""

import random
import sys

from gainkeeper import Client

WIDTH = 0.02  # Of the ridge a = b. Along it, and for c and d, the standard deviation is 1.
DIRECTIONS = {
    "a": (1, 0, 0, 0),
    "b": (0, 1, 0, 0),
    "c": (0, 0, 1, 0),
    "d": (0, 0, 0, 1),
    "ridge": (1, 1, 0, 0),
}
CONFIG = {
    "schedule": {"tune_weights": True},
    "operators": [
        {"id": name, "type": "random_walk", "dimension": 1, "weight": 1 if name == "ridge" else 25}
        for name in DIRECTIONS
    ],
    "quantities": [{"id": name} for name in "abcd"],
}


def log_density(a, b, c, d):
    return -(((a + b) / 2) ** 2 + ((a - b) / WIDTH) ** 2 + c**2 + d**2) / 2


def sample(client, name, steps=60_000):
    rng, x = random.Random(1), [0.0] * 4
    with client.open_run(name, CONFIG, mode="either") as run:
        weights = run.watch(lambda: x)
        for _ in range(steps):
            operator = weights.pick()
            step = rng.gauss(0, operator.value)
            y = [
                value + step * part for value, part in zip(x, DIRECTIONS[operator.id], strict=True)
            ]
            log_alpha = log_density(*y) - log_density(*x)
            if accepted := rng.expovariate(1) > -log_alpha:
                x = y
            operator.record(log_alpha, accepted)
    return weights.progress


if __name__ == "__main__":
    with Client() as client:
        result = sample(client, sys.argv[1] if sys.argv[1:] else "ridge")
    for name, probability in result.probabilities.items():
        print(f"{name:6} {probability:.2f}")
    print(f"Expected gain in the smallest ESS per second: {result.speedup:.0f}×")
