"""What an adapted covariance gains over a tuned scalar: `python -m benchmarks.covariance`."""

import math
import tempfile

import numpy as np

from gainkeeper import Client
from tests.support.service import Service

DIMENSION, CONDITION, BATCH = 20, 1e4, 200


def smallest_effective_size(client, name, steps, seed, *, adapt):
    """Over the principal axes of a rotated normal, in the second half of a random walk."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(DIMENSION, DIMENSION)))[0]
    whiten = axes.T / np.geomspace(1, math.sqrt(CONDITION), DIMENSION)[:, None]
    config = {
        "operators": [{"id": "walk", "type": "random_walk"}],
        "covariances": [{"id": "shape", "dimension": DIMENSION}],
    }
    draws, x, energy = np.empty((steps, DIMENSION)), np.zeros(DIMENSION), 0.0
    with client.open_run(name, config) as run:
        walk = run.operators["walk"]
        for first in range(0, steps, BATCH):
            jumps = (
                rng.normal(size=(BATCH, DIMENSION)) @ np.array(run.covariances["shape"].factor).T
            )
            for row, jump, threshold in zip(
                range(first, steps), jumps, -rng.exponential(size=BATCH), strict=False
            ):
                proposal = x + walk.value * jump
                proposed = (white := whiten @ proposal) @ white / 2
                walk.record(energy - proposed, accepted := threshold < energy - proposed)
                if accepted:
                    x, energy = proposal, proposed
                draws[row] = x
            if adapt:
                run.report(covariances={"shape": draws[first : first + BATCH]})
    return min(map(effective_size, whiten @ draws[steps // 2 :].T))


def effective_size(series):
    """Sums autocorrelations up to the first negative one. It flatters a chain that barely moves."""
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    covariances = np.fft.irfft(spectrum)[: len(series)]
    positive = covariances[: np.argmax(covariances < 0)]
    return len(series) / (2 * positive.sum() / covariances[0] - 1)


def main():
    print("| Seed | Scalar | Covariance | Ratio |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(folder) as service,
        Client(service.url) as client,
    ):
        for seed in range(1, 4):
            scalar, shaped = (
                smallest_effective_size(client, f"{seed} {adapt}", 200_000, seed, adapt=adapt)
                for adapt in (False, True)
            )
            print(f"| {seed} | {scalar:.1f} | {shaped:.0f} | {shaped / scalar:.0f} |")


if __name__ == "__main__":
    main()
