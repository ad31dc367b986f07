"""What a chain's draws are worth, and whether they are right."""

import numpy as np

WRONG = 5.0
"""Standard errors. Chance alone gives about 4 in 10 runs of `radon`, which has 390 means."""


def effective_sizes(draws):
    """Of each column, by Geyer's initial monotone sequence."""
    count = len(draws) // 2 * 2
    spectrum = np.abs(np.fft.rfft(draws - draws.mean(axis=0), 2 * count, axis=0)) ** 2
    covariances = np.fft.irfft(spectrum, axis=0)[:count] + 1e-300
    pairs = (covariances[::2] + covariances[1::2]) / covariances[0]
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum(axis=0) - 1
    return count / np.maximum(time, 1 / np.log10(count))


def smallest_effective_size(draws):
    """Over the means and the variances."""
    squares = (draws - draws.mean(axis=0)) ** 2
    return float(effective_sizes(np.hstack([draws, squares])).min())


def largest_error(draws, posterior):
    """Of any mean, in standard errors. A chain that mixes badly is held to 25 effective draws."""
    sizes = np.maximum(effective_sizes(draws), 25)
    errors = (draws.mean(axis=0) - posterior.mean) / np.sqrt(np.diag(posterior.covariance) / sizes)
    return float(np.abs(errors).max())
