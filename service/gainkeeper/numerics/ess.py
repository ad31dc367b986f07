"""Autocorrelation times and effective sample sizes, for each column of a chain's draws.

The estimator is Geyer's initial monotone sequence (Practical Markov Chain Monte Carlo, 1992).
"""

import numpy as np

from gainkeeper.numerics.arrays import Floats, scaled_columns

ENOUGH_ESS = 200
"""The mark that BEAST's users go by, and below which Tracer colours a column."""
FEWEST_ROWS = 4


def autocorrelation_times(draws: Floats) -> Floats:
    """In rows, and at least 1. NaN for a column that is constant, not finite, or too short."""
    rows, columns = draws.shape
    times = np.full(columns, np.nan)
    if rows < FEWEST_ROWS:
        return times
    varies = np.isfinite(draws).all(axis=0) & (draws != draws[0]).any(axis=0)
    scaled, _ = scaled_columns(draws[:, varies])
    padded = 1 << (2 * rows - 1).bit_length()
    spectrum = np.fft.rfft(scaled - scaled.mean(axis=0), padded, axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, padded, axis=0)[: rows - rows % 2]
    pairs = np.minimum.accumulate(covariances[::2] + covariances[1::2], axis=0).clip(min=0)
    times[varies] = np.maximum(2 * pairs.sum(axis=0) / covariances[0] - 1, 1)
    return times


def effective_sample_sizes(draws: Floats) -> Floats:
    """At most the number of rows. NaN where `autocorrelation_times` has none."""
    return len(draws) / autocorrelation_times(draws)
