"""Simulated regression problems, and estimates made without a server."""

import numpy as np
from scipy.linalg import cholesky, toeplitz
from scipy.signal import lfilter

from gainkeeper.diagnostics.residuals import check_residuals
from gainkeeper.estimators.regression import estimator
from gainkeeper.schemas.regressions import RegressionConfig, RegressionReport

AR4 = np.array([0.6, -0.3, 0.2, 0.25])
DESIGNS = ("independent", "uniform", "intercept", "correlated", "autoregressive", "small", "large")


def autoregression(random, weights, length):
    return lfilter([1], [1, *-np.array(weights)], random.normal(size=length + 200))[200:]


def lagged(series, lags):
    x = np.column_stack([series[lags - lag : -lag] for lag in range(1, lags + 1)])
    return x, series[lags:]


def problem(design, seed, rows):
    """Rows of dimension 4, the true coefficients, and a start 10 away from them."""
    random = np.random.default_rng([seed, DESIGNS.index(design)])
    direction = random.normal(size=4)
    away = 10 * direction / np.linalg.norm(direction)
    if design == "autoregressive":
        return *lagged(autoregression(random, AR4, rows + 4), 4), AR4, AR4 + away
    truth, x, noise = random.normal(size=4), random.normal(size=(rows, 4)), random.normal(size=rows)
    if design == "uniform":
        noise = random.uniform(-(3**0.5), 3**0.5, rows)
    elif design == "intercept":
        x[:, 0] = 1
    elif design == "correlated":
        x = x @ cholesky(toeplitz(0.8 ** np.arange(4)))
    scale = {"small": 0.1, "large": 100}.get(design, 1)
    return scale * x, scale * (x @ truth + noise), truth, truth + away


def as_rows(x, y):
    return {"x": np.asarray(x, float).tolist(), "y": np.asarray(y, float).tolist()}


def learn(x, y, method="sign_balance", start=None, **settings):
    """The state after the rows."""
    start = None if start is None else list(map(float, start))
    config = RegressionConfig(id="r", dimension=len(x[0]), method=method, start=start, **settings)
    return learn_more(estimator.init(config, ("r",), []), x, y)


def learn_more(state, x, y):
    return estimator.update(state, RegressionReport(**as_rows(x, y)), ("r",))[0]


def classic(x, y, start):
    """θ += e·g/(n·|g|), without a cap, for problems stacked along the first axis."""
    coefficients = np.array(start)
    for row in range(x.shape[1]):
        regressors = x[:, row]
        errors = y[:, row] - (coefficients * regressors).sum(axis=1)
        steps = errors / np.linalg.norm(regressors, axis=1) / (row + 1)
        coefficients += steps[:, None] * regressors
    return coefficients


def median_errors(design, seeds, counts, method):
    """The median of |θ − θ*|² after each of the counts."""
    errors = []
    for seed in seeds:
        x, y, truth, start = problem(design, seed, counts[-1])
        states = [learn(x[: counts[0]], y[: counts[0]], method, start)]
        for count in counts[1:]:
            rows = slice(states[-1].count, count)
            states.append(learn_more(states[-1], x[rows], y[rows]))
        errors.append([np.sum((state.coefficients - truth) ** 2) for state in states])
    return np.median(errors, axis=0)


def median_classic_error(design, seeds, count):
    x, y, truth, start = map(
        np.array, zip(*(problem(design, s, count) for s in seeds), strict=True)
    )
    return np.median(((classic(x, y, start) - truth) ** 2).sum(axis=1))


def slope(counts, errors):
    return np.polyfit(np.log(counts), np.log(errors), 1)[0]


def flagged(state):
    return {finding.code for finding in check_residuals(state, ("r",))}


def healthy(seed, design="independent", method="sign_balance", rows=1500):
    x, y, _, start = problem(design, seed, rows)
    return learn(x, y, method, start, noise_sd={"small": 0.1, "large": 100}.get(design, 1))


def too_few_lags(seed):
    return learn(*lagged(autoregression(np.random.default_rng(seed), AR4, 1501), 1))


def stalled(seed):
    x, y, _, start = problem("independent", seed, 1500)
    gain = {"kind": "power", "exponent": 1, "scale": 0.01}
    return learn(x, y, "stochastic_gradient", start, gain=gain, noise_sd=1)


def without_intercept(seed):
    x, y, _, _ = problem("independent", seed, 1500)
    return learn(x, y + 0.3)


def skewed_noise(seed):
    x, _, truth, _ = problem("intercept", seed, 1500)
    return learn(x, x @ truth + np.random.default_rng(seed).exponential(size=1500))


def growing_noise(seed):
    x, y, truth, _ = problem("independent", seed, 1500)
    y[1000:] += 0.5 * (y - x @ truth)[1000:]
    return learn(x, y)


FAULTS = {
    "residuals_autocorrelated": too_few_lags,
    "residuals_not_orthogonal": stalled,
    "residuals_too_large": stalled,
    "residuals_biased": without_intercept,
    "residuals_asymmetric": skewed_noise,
    "residuals_growing": growing_noise,
}
