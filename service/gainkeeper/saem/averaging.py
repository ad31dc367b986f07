"""The stochastic-approximation average, `S ← (1 − γ)·S + γ·observation`."""

import numpy as np

from gainkeeper.gains.checks import check_is_weight, check_settles, require_steps
from gainkeeper.gains.sequence import Floats, gains_after
from gainkeeper.schemas.arrays import Nested, shape_of
from gainkeeper.schemas.findings import invalid, refuse_errors
from gainkeeper.schemas.gains import GainUpdates, GainUpdatesRequest


def running_average(start: Nested | None, gains: Floats, observations: Floats, path: str) -> Floats:
    """The value after each observation. Without a start, it begins from zeros."""
    if start is not None and shape_of(start) != list(observations.shape[1:]):
        raise invalid(
            "wrong_shape",
            path,
            f"Each observation must have the shape {shape_of(start)}, like the running value, "
            f"not {list(observations.shape[1:])}. Send a list of observations, even of one.",
        )
    value = np.zeros(observations.shape[1:]) if start is None else np.array(start)
    values = np.empty_like(observations)
    with np.errstate(over="ignore", invalid="ignore"):
        for row, gain in enumerate(gains.tolist()):
            values[row] = value = (1 - gain) * value + gain * observations[row]
    if not np.isfinite(value).all():
        raise invalid("overflow", path, "The average overflows a double. Rescale the observations.")
    return values


def updates(request: GainUpdatesRequest) -> GainUpdates:
    refuse_errors(check_is_weight(request.gain, "gain"))
    require_steps(request.gain, request.count + len(request.observations), "observations")
    gains = gains_after(request.gain, request.count, len(request.observations))
    if request.start is None and gains[0] != 1:
        raise invalid(
            "start_required",
            "start",
            f"The first gain is {gains[0]:.6g}, so the start keeps some weight. Give one.",
        )
    path = running_average(request.start, gains, np.array(request.observations), "observations")
    findings = list(check_settles(request.gain, "gain"))
    return GainUpdates.model_construct(gains=gains.tolist(), path=path.tolist(), findings=findings)
