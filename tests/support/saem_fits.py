"""Seeded SAEM fits with Metropolis E-steps, many at once, and their files as programs write them.

Every fit has its own data and start. Arrays are indexed by fit, then subject, then parameter.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

SUBJECTS = 40
COOLING = 0.95
"""While a fit anneals, a variance falls by at most this factor in an iteration, as in Monolix."""


class MixedModel(NamedTuple):
    """Each subject's parameters are independent normals."""

    parameters: tuple[str, ...]
    mean: list[float]
    sd: list[float]
    predict: Callable
    error: float | None
    """The residual standard deviation; None for responses of 0 or 1, predicted as logits."""

    @property
    def names(self):
        variances = [f"omega2.{name}" for name in self.parameters]
        return [*self.parameters, *variances, *["a.1"] * bool(self.error)]


def _oral_dose(logs):
    ka, volume, clearance = np.exp(logs).T[..., None].swapaxes(1, 2)
    k, time = clearance / volume, np.array([0.5, 2, 6, 24])
    return 320 * ka / (volume * (ka - k)) * (np.exp(-k * time) - np.exp(-ka * time))


def _dose_response(logs):
    base, most, half = np.exp(logs).T[..., None].swapaxes(1, 2)
    dose = np.array([0, 10, 30, 90])
    return base + most * dose / (half + dose)


def _logistic(effects):
    return effects[..., :1] + effects[..., 1:] * np.linspace(-2, 2, 12)


MODELS = {
    "oral dose": MixedModel(("ka", "V", "CL"), [0.4, 3.4, 1], [0.6, 0.25, 0.3], _oral_dose, 0.5),
    "binary": MixedModel(("intercept", "slope"), [-0.5, 1], [1.5, 1], _logistic, None),
    "Emax": MixedModel(("E0", "Emax", "ED50"), [3, 4.6, 2.5], [0.3, 0.4, 0.6], _dose_response, 4),
}


def simulate(model, exploration, smoothing, seed=0, *, data_seed=None):
    """The estimates of a fit for each entry of `exploration`, as fit × iteration × parameter.

    A row of starts comes first. Fits of one seed agree for as long as they explore. Every second
    fit anneals. With a `data_seed`, all have the same data.
    """
    exploration = np.asarray(exploration)
    fits, size, rng = len(exploration), len(model.parameters), np.random.default_rng(seed)
    data = rng if data_seed is None else np.random.default_rng(data_seed)
    truth = data.normal(model.mean, model.sd, (fits if data is rng else 1, SUBJECTS, size))
    expected = model.predict(truth)
    y = data.normal(expected, model.error) if model.error else data.binomial(1, expit(expected))

    def misfit(effects):
        predicted = model.predict(effects)
        if model.error:
            return ((y - predicted) ** 2).sum(axis=-1)
        return 2 * (np.logaddexp(0, predicted) - y * predicted).sum(axis=-1)

    mean = model.mean + rng.uniform(-1, 1, (fits, 1, size))
    variance = np.full((fits, 1, size), 1.0 if model.error else 25.0)
    noise = np.full((fits, 1), (3 * model.error) ** 2 if model.error else 1.0)
    effects = rng.normal(mean, np.sqrt(variance), (fits, SUBJECTS, size))
    misfits, steps = misfit(effects), np.full((fits, size), 0.5)
    first, second, residual = mean, variance + mean**2, noise

    def metropolis(proposal, log_prior_ratio):
        proposed = misfit(proposal)
        log_alpha = (misfits - proposed) / (2 * noise) + log_prior_ratio
        accepted = -rng.exponential(size=log_alpha.shape) < log_alpha
        effects[accepted], misfits[accepted] = proposal[accepted], proposed[accepted]
        return accepted.mean(axis=1)

    def estimates():
        return np.hstack([mean[:, 0], variance[:, 0], np.sqrt(noise)])[:, : len(model.names)]

    path = [estimates()]
    for iteration in range(1, exploration.max() + smoothing + 1):
        metropolis(rng.normal(mean, np.sqrt(variance), effects.shape), 0)
        for i in range(size):
            proposal = effects.copy()
            proposal[..., i] += steps[:, i, None] * rng.standard_normal(misfits.shape)
            change = ((effects - mean) ** 2 - (proposal - mean) ** 2)[..., i] / variance[..., i]
            steps[:, i] *= 1 + 0.4 * (metropolis(proposal, change / 2) - 0.4)

        gain = 1 / np.maximum(1, iteration - exploration)[:, None, None]
        first = first + gain * (effects.mean(axis=1, keepdims=True) - first)
        second = second + gain * ((effects**2).mean(axis=1, keepdims=True) - second)
        anneals = ((iteration <= exploration) & (np.arange(fits) % 2 == 1))[:, None, None]
        mean, variance = first, np.maximum(second - first**2, anneals * COOLING * variance + 1e-14)
        if model.error:
            squares = misfits.mean(axis=1, keepdims=True) / y.shape[-1]
            noise = residual = residual + gain[:, 0] * (squares - residual)
        path.append(estimates())
    return np.stack(path, axis=1)


def arrival(paths, exploration):
    """When each long fit first has all its estimates within 3 SDs of where they later stay."""
    late = paths[:, exploration // 2 : exploration]
    distance = np.abs(paths - late.mean(axis=1, keepdims=True)) / late.std(axis=1, keepdims=True)
    return (distance < 3).all(axis=2).argmax(axis=1)


def as_table(names, path):
    """As R's `write.csv` writes saemix's `allpar`."""
    rows = (",".join([f'"{n}"', *(f"{x:.15g}" for x in row)]) for n, row in enumerate(path, 1))
    return "\n".join([",".join(f'"{name}"' for name in ["", *names]), *rows, ""])


def as_monolix(names, path, exploration):
    names = [name.replace("omega2.", "omega2_").replace("a.1", "a") for name in names]
    rows = (
        ",".join([f"{n},{300 + n % 7},{1 + (n > exploration)}", *(f"{x:.6g}" for x in row)])
        for n, row in enumerate(path[1:], 1)
    )
    return "\n".join([",".join(["iteration,convergenceIndicator,phase", *names]), *rows, ""])


def as_nonmem(names, path, exploration, every=10, method="Stochastic Approximation"):
    """Burn-in counts up to 0. The last iteration is always printed, and then the results."""
    thetas = sum(name.startswith("omega2.") for name in names)
    heads = [f"THETA{i + 1}" for i in range(len(names))]
    heads[thetas : 2 * thetas] = (f"OMEGA({i + 1},{i + 1})" for i in range(thetas))
    last = len(path) - 1
    printed = sorted({*range(0, exploration, every), *range(exploration, last, every), last})
    rows = [(n - exploration, path[n]) for n in printed]
    rows += [(-1_000_000_000, path[-1]), (-1_000_000_006, 0 * path[-1])]
    return "\n".join(
        [
            f"TABLE NO.     1: {method} Expectation-Maximization: Problem=1 Subproblem=0",
            " " + "".join(f"{head:12} " for head in ["ITERATION", *heads, "SAEMOBJ"]),
            *(f"{n:13}" + "".join(f"{x:13.5E}" for x in row) + "   -2605.21" for n, row in rows),
            "",
        ]
    )
