"""Sums of gains over any number of steps, in constant time."""

from functools import lru_cache
from math import exp, floor, fsum, log, log1p

import numpy as np

from gainkeeper.gains.sequence import evaluate, spans
from gainkeeper.schemas.gains import ConstantGain, Formula, ListedGain, PowerGain, Schedule

_SUMMED_DIRECTLY = 512
_HEAD = 128
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)

# Gregory's end corrections through fifth differences: the weights on the first six terms, and
# mirrored on the last six, that turn a smooth function's integral into its sum.
_END_WEIGHTS = np.array([41393, -23719, 22742, -14762, 5449, -863]) / 60480
_END_STEPS = np.arange(len(_END_WEIGHTS))


def total_gain(gain: Schedule, taken: int, count: int) -> float:
    """The sum of the gains of the `count` steps that follow the first `taken`."""
    total = 0.0
    for formula, before, last in spans(gain):
        first, final = max(taken, before) + 1, int(min(taken + count, last))
        if (first, final) == (before + 1, last) and not isinstance(formula, ListedGain):
            total += _whole_phase_total(formula, final - before)
        elif first <= final:
            total += _phase_total(formula, first - before, final - before)
    return total


@lru_cache(maxsize=1024)
def _whole_phase_total(formula: Formula, steps: int) -> float:
    """Hundreds of operators may share one schedule of many phases."""
    return _phase_total(formula, 1, steps)


def _phase_total(formula: Formula, first: int, last: int) -> float:
    if isinstance(formula, ListedGain):
        return fsum(formula.values[first - 1 : last])
    if isinstance(formula, ConstantGain) or first == last:
        return float(evaluate(formula, first)) * (last - first + 1)
    if last - first < _SUMMED_DIRECTLY:
        return float(evaluate(formula, np.arange(first, last + 1)).sum())

    if (capped := min(last, last_capped_step(formula))) >= first:
        rest = _phase_total(formula, capped + 1, last) if capped < last else 0
        return float(evaluate(formula, first)) * (capped - first + 1) + rest
    if first < _HEAD:  # Too curved there for the end corrections.
        return _phase_total(formula, first, _HEAD - 1) + _phase_total(formula, _HEAD, last)

    # The integral is taken over the logarithm of the shifted step, where the gain is nearly flat.
    origin = first + formula.offset
    half_width = log1p((last - first) / origin) / 2
    growth = np.expm1(half_width * (_NODES + 1))
    density = evaluate(formula, first + origin * growth) * origin * (1 + growth)
    ends = evaluate(formula, first + _END_STEPS) + evaluate(formula, last - _END_STEPS)
    return float(half_width * (_WEIGHTS @ density) + _END_WEIGHTS @ ends)


def last_capped_step(formula: Formula) -> int:
    """Where the formula has a kink; 0 if it has none."""
    if not isinstance(formula, PowerGain) or formula.cap is None:
        return 0
    log_step = min(log(formula.scale / formula.cap) / formula.exponent, 100)
    return max(0, floor(exp(log_step) - formula.offset))
