"""What follows from a schedule's formula, before any run."""

from collections.abc import Iterator
from math import inf, isfinite, log
from typing import assert_never

import numpy as np

from gainkeeper.errors import info, warning
from gainkeeper.gains.checks import check_settles, require_steps
from gainkeeper.gains.noise import residue, steady_variance
from gainkeeper.gains.sequence import gain_at, gains_at, last_step, spans
from gainkeeper.gains.sums import total_gain
from gainkeeper.schemas.analysis import GainAnalysis, GainAnalysisRequest, Reach, RobbinsMonro
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import (
    ConstantGain,
    Formula,
    GainValues,
    GainValuesRequest,
    ListedGain,
    LogarithmicGain,
    PowerGain,
    Schedule,
    StepRange,
)

_DELIBERATE_OFFSET = 10
"""Smaller offsets, such as BEAST's 1, only say where counting starts."""
_USUAL_OFFSET_SHARES = (0.01, 1.0)


def analyse(request: GainAnalysisRequest) -> GainAnalysis:
    gain, noise = request.gain, request.noise_variance
    *_, (tail, _, _) = spans(gain)
    steps = request.steps or (None if last_step(gain) == inf else int(last_step(gain)))
    steady = steady_variance(tail.value) * noise if isinstance(tail, ConstantGain) else 0.0
    analysis = GainAnalysis(
        robbins_monro=_verdict(tail),
        steps=steps,
        total_gain=None,
        final_gain=None,
        reach=None,
        steady_variance=None if isinstance(tail, ListedGain) else steady,
        final_variance=None,
        start_weight=None,
        findings=list(check_settles(gain, ("gain",))),
    )
    if steps is None:
        return analysis

    require_steps(gain, steps, ("steps",))
    analysis.total_gain = total_gain(gain, 0, steps)
    analysis.final_gain = gain_at(gain, steps)
    analysis.reach = reach_of(analysis.total_gain, request.target_acceptance)
    analysis.findings += check_offset(gain, steps, ("gain",))
    weight, variance = residue(gain, steps)
    if isfinite(weight) and isfinite(variance * noise):
        analysis.start_weight, analysis.final_variance = weight, variance * noise
    else:
        message = (
            "Gains above 1 overshoot for so long that an average has no useful variance. "
            "For a statistic, lower them, or give a `power` gain a `cap` of 1."
        )
        analysis.findings.append(warning("gain_above_one", ("gain",), message))
    return analysis


def reach_of(total: float, target: float) -> Reach:
    """Each step moves by its gain times the acceptance minus the target."""
    decades = total / log(10)
    return Reach(log10_up=(1 - target) * decades, log10_down=target * decades)


def check_offset(gain: Schedule, steps: int, path: FieldPath) -> Iterator[Finding]:
    """SPSA's stability constant is usually a tenth of the run, and is often copied from another."""
    if not isinstance(gain, PowerGain) or gain.offset < _DELIBERATE_OFFSET or steps <= 0:
        return
    share, (least, most) = gain.offset / steps, _USUAL_OFFSET_SHARES
    if not least <= share <= most:
        size, effect = (
            (f"{100 * share:.3g}% of", "falls early")
            if share < least
            else ("more than", "hardly falls")
        )
        yield info(
            "unusual_offset",
            path,
            f"The offset {gain.offset:.10g} is {size} the {steps:,} steps, against the "
            f"usual 10%, so the gain {effect}. If it is meant as SPSA's stability constant, "
            f"set it to about {steps / 10:.10g}.",
        )


def _verdict(tail: Formula) -> RobbinsMonro:
    diverges, converge = True, False
    match tail:
        case PowerGain(exponent=exponent):
            converge = exponent > 0.5
            reason = (
                f"The gains fall as k^−{exponent:.15g}, and their sum diverges because "
                f"{exponent:.15g} ≤ 1. The sum of their squares "
                f"{'converges' if converge else 'diverges too'}, because "
                f"{2 * exponent:.15g} {'>' if converge else '≤'} 1."
            )
        case ConstantGain(value=value):
            reason = (
                f"The gain stays at {value:g}, so its sum and that of its squares both diverge."
            )
        case LogarithmicGain():
            reason = "1/ln k falls more slowly than any power of k, so both sums diverge."
        case ListedGain():
            diverges, converge = False, True
            reason = "The list of gains ends, so both sums are finite."
        case _:
            assert_never(tail)
    return RobbinsMonro(
        sum_diverges=diverges, squares_converge=converge, holds=diverges and converge, reason=reason
    )


def values(request: GainValuesRequest) -> GainValues:
    if isinstance(request.steps, StepRange):
        steps = request.steps.first + np.arange(request.steps.count)
    else:
        steps = np.array(request.steps, dtype=np.int64)
    require_steps(request.gain, int(steps.max(initial=0)), ("steps",))
    return GainValues(
        values=gains_at(request.gain, steps).tolist(),
        findings=list(check_settles(request.gain, ("gain",))),
    )
