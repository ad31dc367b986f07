"""The stochastic-approximation average, `S ← (1 − γ)·S + γ·observation`."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.errors import error, invalid, refuse_errors
from gainkeeper.gains import checks
from gainkeeper.gains.sequence import gains_after
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas.arrays import Nested, shape_of
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import GainUpdates, GainUpdatesRequest, Schedule


def check_start(
    start: Nested | None, gain: Schedule, taken: int, path: FieldPath
) -> Iterator[Finding]:
    """A start may be left out if the next gain above 0 would discard it."""
    if start is None and (first := checks.first_positive_gain(gain, taken)) != 1:
        cause = f"The first gain above 0 is {first:.15g}, not 1" if first else "Every gain is 0"
        remedy = "Give a `start`, or put a phase with gain 1 first."
        yield error("start_required", path, f"{cause}, so the start keeps some weight. {remedy}")


def steps_without_value(start: Nested | None, gains: Floats) -> int:
    """Without a start, there is no value until the first gain above 0."""
    return 0 if start is not None else int((np.cumsum(gains) == 0).sum())


def running_average(
    start: Nested | None, gains: Floats, observations: Floats, path: FieldPath
) -> Floats:
    """The value after each observation. Without a start, it begins from zeros."""
    if start is not None and shape_of(start) != list(observations.shape[1:]):
        raise invalid(
            "wrong_shape",
            path,
            f"The running value is {_describe(shape_of(start))}, but each observation is "
            f"{_describe(list(observations.shape[1:]))}. Send a list of observations, even of "
            "one, each shaped like the value.",
        )
    value = np.zeros(observations.shape[1:]) if start is None else np.array(start)
    values = np.empty_like(observations)
    with np.errstate(over="ignore", invalid="ignore"):
        for row, gain in enumerate(gains.tolist()):
            values[row] = value = (1 - gain) * value + gain * observations[row]
    if not np.isfinite(value).all():
        raise invalid("overflow", path, "The average overflows a double. Rescale the observations.")
    return values


def _describe(shape: list[int]) -> str:
    return f"an array of shape {shape}" if shape else "a number"


def updates(request: GainUpdatesRequest) -> GainUpdates:
    gain, start, taken = request.gain, request.start, request.count
    checks.require_steps(gain, taken + len(request.observations), ("observations",))
    refuse_errors(
        [*checks.check_is_weight(gain, ("gain",)), *check_start(start, gain, taken, ("start",))]
    )
    gains = gains_after(gain, taken, len(request.observations))
    values = running_average(start, gains, np.array(request.observations), ("observations",))
    waiting = steps_without_value(start, gains)
    return GainUpdates.model_construct(
        gains=gains.tolist(),
        path=[None] * waiting + values[waiting:].tolist(),
        findings=list(checks.check_settles(gain, ("gain",))),
    )
