"""The answer to a request for a schedule's gains."""

import numpy as np

from gainkeeper.gains.checks import check_settles, require_steps
from gainkeeper.gains.sequence import gains_at
from gainkeeper.schemas.gains import GainValues, GainValuesRequest, StepRange

_FEW = 10_000


def are_few(request: GainValuesRequest) -> bool:
    """A range asks for a long answer in a few bytes."""
    return not isinstance(request.steps, StepRange) or request.steps.count <= _FEW


def values(request: GainValuesRequest) -> GainValues:
    if isinstance(request.steps, StepRange):
        steps = request.steps.first + np.arange(request.steps.count)
    else:
        steps = np.array(request.steps, dtype=np.int64)
    require_steps(request.gain, int(steps.max(initial=0)), "steps")
    return GainValues(
        values=gains_at(request.gain, steps).tolist(),
        findings=list(check_settles(request.gain, "gain")),
    )
