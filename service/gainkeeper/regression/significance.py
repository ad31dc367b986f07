"""Tests that a series of errors is noise. Each gives its statistic and its p-value."""

from math import erfc, inf, sqrt
from typing import NamedTuple

import numpy as np

from gainkeeper.gains.sequence import Floats

LAGS = 10


class Evidence(NamedTuple):
    statistic: float
    p_value: float


NO_EVIDENCE = Evidence(0.0, 1.0)


def in_own_units(numbers: Floats) -> tuple[Floats, float]:
    """The numbers over the largest of them, so that no power overflows; and that largest."""
    unit = float(np.abs(numbers).max()) or 1.0
    return numbers / unit, unit


def whiteness(errors: Floats) -> Evidence:
    """Ljung and Box's Q, for more than `LAGS` errors."""
    from scipy.special import chdtrc

    centred, count = errors - errors.mean(), len(errors)
    if not (spread := centred @ centred):
        return NO_EVIDENCE
    q = sum(
        count * (count + 2) * (centred[lag:] @ centred[:-lag] / spread) ** 2 / (count - lag)
        for lag in range(1, LAGS + 1)
    )
    return Evidence(float(q), float(chdtrc(LAGS, q)))


def orthogonality(errors: Floats, predictions: Floats) -> Evidence:
    """A z-score that holds also when the noise's size depends on the prediction."""
    products = (errors - errors.mean()) * (predictions - predictions.mean())
    spread = sqrt(products @ products)
    return _two_sided(float(products.sum()) / spread) if spread else NO_EVIDENCE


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
