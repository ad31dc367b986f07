"""Tests that a series of errors is noise. Each gives its statistic and its p-value."""

from math import erfc, inf, sqrt
from typing import NamedTuple

import numpy as np

from gainkeeper.numerics.arrays import Floats

LAGS = 10


class Evidence(NamedTuple):
    statistic: float
    p_value: float


NO_EVIDENCE = Evidence(0.0, 1.0)


def in_own_units(numbers: Floats) -> tuple[Floats, float]:
    """The numbers over the largest of them, so that no power overflows; and that largest."""
    unit = float(np.abs(numbers).max()) or 1.0
    return numbers / unit, unit


def whiteness(errors: Floats, slack: float = 0) -> Evidence:
    """Ljung and Box's Q for more than `LAGS` errors, with `slack` taken off each correlation."""
    from scipy.special import chdtrc

    centred, count = errors - errors.mean(), len(errors)
    if not (spread := centred @ centred):
        return NO_EVIDENCE
    lags = np.arange(1, LAGS + 1)
    correlations = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / spread
    excess = np.maximum(np.abs(correlations) - slack, 0)
    q = float(count * (count + 2) * np.sum(excess**2 / (count - lags)))
    return Evidence(q, float(chdtrc(LAGS, q)))


def orthogonality(errors: Floats, predictions: Floats, slack: float) -> Evidence:
    """A z-score of the covariance, which may lie below 0 by `slack` times the errors' variance.

    It holds also when the noise's size depends on the prediction.
    """
    products = (errors - errors.mean()) * (predictions - predictions.mean())
    total, spread = float(products.sum()), sqrt(products @ products)
    if total < 0:
        total = min(0, total + slack * len(errors) * float(errors.var()))
    return _two_sided(total / spread) if spread else NO_EVIDENCE


def zero_mean(errors: Floats) -> Evidence:
    mean, spread = float(errors.mean()), float(errors.std(ddof=1))
    if not spread:
        return _two_sided(mean * inf) if mean else NO_EVIDENCE
    return _two_sided(mean * sqrt(len(errors)) / spread)


def sign_symmetry(errors: Floats) -> Evidence:
    """The share of positive errors among those that are not 0, by the exact binomial test."""
    from scipy.special import bdtr

    above, below = int((errors > 0).sum()), int((errors < 0).sum())
    if not above + below:
        return NO_EVIDENCE
    tail = float(bdtr(min(above, below), above + below, 0.5))
    return Evidence(above / (above + below), min(1.0, 2 * tail))


def holm(evidence: dict[str, Evidence], level: float) -> list[str]:
    """The tests that fail, such that the chance of any false alarm is at most `level`."""
    ranked = sorted(evidence, key=lambda name: evidence[name].p_value)
    for rank, name in enumerate(ranked):
        if evidence[name].p_value > level / (len(ranked) - rank):
            return ranked[:rank]
    return ranked


def _two_sided(z: float) -> Evidence:
    return Evidence(z, erfc(abs(z) / sqrt(2)))
