"""What `S ← (1 − γ)·S + γ·observation` keeps of its start, and takes in of independent noise.

After n steps the start has the weight ∏(1 − γ), and noise of variance 1 leaves the variance
Σ γₖ²·∏(1 − γⱼ)² over j > k. Both are summed in blocks that widen with the distance from a phase's
ends, so the work grows as ln n.
"""

from math import ceil, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gainkeeper.gains.sequence import evaluate, spans
from gainkeeper.gains.sums import last_capped_step
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.gains import Formula, ListedGain, Schedule

_SINGLE_STEPS = 2048
_WIDENING = 1 + 1 / 128


class Residue(NamedTuple):
    """What is left in an average, besides what it estimates."""

    start_weight: float
    variance: float


def steady_variance(gain: float) -> float:
    """The fixed point of `V ← (1 − γ)²·V + γ²`."""
    return gain / (2 - gain)


def residue(gain: Schedule, steps: int) -> Residue:
    """Gains above 1 can make either figure infinite or NaN."""
    weight, variance = 1.0, 0.0
    for formula, before, last in spans(gain):
        if before < steps:
            with np.errstate(all="ignore"):
                kept, added = _phase_residue(formula, int(min(last, steps)) - before)
            weight = weight * kept if kept else 0.0
            variance = added + (variance * kept * kept if kept else 0.0)
    return Residue(weight, variance)


def _phase_residue(formula: Formula, steps: int) -> Residue:
    edges = _block_edges(formula, steps)
    ends, widths = edges[1:], np.diff(edges)
    overshoots = evaluate(formula, ends) > 1
    if (widths[overshoots] > 1).any():
        return Residue(np.nan, np.nan)

    log_kept_from = np.cumsum(_log_kept(formula, ends, widths)[::-1])[::-1]
    log_kept_after = np.append(log_kept_from[1:], 0)
    variance = 0.0
    for back in _gauss_nodes(widths):
        log_kept = log_kept_after + _log_kept(formula, ends, back)
        shares = _gains_before(formula, ends, back) * np.exp(log_kept)
        variance += float(widths / 2 @ shares**2)
    sign = -1 if overshoots.sum() % 2 else 1
    return Residue(sign * float(np.exp(log_kept_from[0])), variance)


def _block_edges(formula: Formula, steps: int) -> NDArray[np.int64]:
    if isinstance(formula, ListedGain) or steps <= _SINGLE_STEPS:
        return np.arange(steps + 1)
    widenings = np.arange(ceil(log(steps / _SINGLE_STEPS, _WIDENING)))
    far = (_SINGLE_STEPS * _WIDENING**widenings).astype(np.int64)
    distances = np.append(np.arange(_SINGLE_STEPS), far)
    kink = min(steps, last_capped_step(formula))
    return np.unique(np.concatenate([distances, steps - distances, [kink]]))


def _gauss_nodes(widths: NDArray[np.int64] | Floats) -> tuple[Floats, Floats]:
    """Two points, counted back from a block's last step, that give the mean of any cubic."""
    middle = (widths - 1) / 2
    spread = np.sqrt(np.maximum(middle * (middle + 1), 0) / 3)
    return middle - spread, middle + spread


def _gains_before(formula: Formula, ends: NDArray[np.int64], back: Floats) -> Floats:
    gains: Floats = evaluate(formula, ends if isinstance(formula, ListedGain) else ends - back)
    return gains


def _log_kept(
    formula: Formula, ends: NDArray[np.int64], widths: NDArray[np.int64] | Floats
) -> Floats:
    """`ln |∏(1 − γ)|` over the last `widths` steps up to each end."""
    gains = np.array([_gains_before(formula, ends, back) for back in _gauss_nodes(widths)])
    logs = np.log1p(np.where(gains > 1, gains - 2, -gains))
    return np.where(widths > 0, widths * logs.mean(axis=0), 0)
