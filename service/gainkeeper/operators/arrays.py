"""An operator with a `size`: many values that are tuned apart, and that all move in one sweep.

Its counts are sweeps. Its own `value` is the geometric mean of the values, for the history.
"""

from collections.abc import Iterator

import numpy as np

from gainkeeper.errors import RefusalError, error, invalid, moved, warning
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.jit import compiled
from gainkeeper.numerics.packing import PACKED_PER_STORED, pack, unpack, unpack_rows
from gainkeeper.operators import scales
from gainkeeper.operators.rules import auto, robbins_monro
from gainkeeper.operators.rules.auto import AutoState, update
from gainkeeper.operators.rules.base import Batch, StepContext, step_context
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import EARLIEST_CLOCK, MOST_REVERSALS
from gainkeeper.schemas.warmups import ArrayMemory, ArrayReport

_FIELDS = len(AutoState._fields)
_GROWTH = 2 / 5
"""Under `auto`, a lease is this share of the sweeps so far. The values cannot each have theirs."""


def first_memory(values: Floats) -> ArrayMemory:
    return ArrayMemory(size=len(values), values=pack(values))


def values_of(memory: ArrayMemory) -> Floats:
    return unpack(memory.values.float64, "float64", memory.size, ("values",))


def with_values(operator: OperatorState, memory: ArrayMemory, values: Floats) -> OperatorState:
    domain = scales.domain_of(operator)
    values = values.clip(domain.lower, domain.upper)
    typical = scales.clamp(domain, float(np.exp(np.log(values).mean())))
    return operator.replace(array=memory.replace(values=pack(values)), value=typical)


def lease(operator: OperatorState, of_rule: float) -> float:
    return operator.tuning_proposals * _GROWTH if operator.gain.kind == "auto" else of_rule


def stored_numbers(memory: ArrayMemory) -> int:
    return memory.size * (1 + _FIELDS) // PACKED_PER_STORED


def read(report: ArrayReport, memory: ArrayMemory, path: FieldPath) -> tuple[Floats, Floats | None]:
    """The mean acceptances, and the values that were used if they are given."""

    def numbers(name: str, least: float, most: float, wanted: str) -> Floats:
        given = unpack_rows(getattr(report, name), None, (*path, name))
        if len(given) != memory.size:
            message = f"These are {len(given):,} numbers. Give {memory.size:,}, one per value."
            raise invalid("wrong_shape", (*path, name), message)
        if not (fits := (given >= least) & (given <= most)).all():
            place = int(fits.argmin())
            raise invalid("invalid_value", (*path, name, place), f"{wanted} (got {given[place]}).")
        return given

    acceptances = numbers("mean_acceptances", 0, 1, "Send a probability")
    if report.values is None:
        return acceptances, None
    return acceptances, numbers("values", 1e-300, 1e300, "Send the value that was used")


def tune(
    operator: OperatorState, sweeps: int, acceptances: Floats, used: Floats | None, chains: int
) -> OperatorState:
    memory, now = operator.array, step_context(operator)
    assert memory is not None
    values, errors = values_of(memory), acceptances - now.target
    drifts = np.zeros(memory.size) if used is None else np.log(values / used)
    if operator.gain.kind == "auto":
        states = np.tile(np.array(AutoState(), float), (memory.size, 1))
        if memory.memories is not None:
            states = _states_of(memory)
        steps = _auto_steps(states, now, values, sweeps, errors, drifts, chains)
        memory = memory.replace(memories=pack(states))
    else:
        gain = robbins_monro.batch_gain(robbins_monro.init(operator), now.proposals, sweeps)
        steps = robbins_monro.robbins_monro_step(gain, errors, drifts)
    with np.errstate(over="ignore"):
        return with_values(operator, memory, values * np.exp(steps))


def _states_of(memory: ArrayMemory) -> Floats:
    assert memory.memories is not None
    count = memory.size * _FIELDS
    return unpack(memory.memories.float64, "float64", count, ("memories",)).reshape(-1, _FIELDS)


@compiled(update, auto.RULE.gain, *auto.RULE.helpers, scales.to_position)
def _auto_steps(
    states: Floats,
    now: StepContext,
    values: Floats,
    sweeps: int,
    errors: Floats,
    drifts: Floats,
    chains: int,
) -> Floats:
    """Each value's step. Its row of `states` is updated in place."""
    steps = np.empty(len(values))
    for i in range(len(values)):
        row = states[i]
        state = AutoState(row[0], row[1], row[2], int(row[3]), int(row[4]), row[5], row[6] != 0)
        own = StepContext(now.domain, values[i], now.target, now.proposals)
        steps[i], state = update(state, own, Batch(sweeps, errors[i], drifts[i], chains))
        row[0], row[1], row[2], row[3], row[4], row[5], row[6] = state
    return steps


def warnings_of(operator: OperatorState, memory: ArrayMemory, path: FieldPath) -> Iterator[Finding]:
    values = values_of(memory)
    held = np.flatnonzero((values == operator.lower) | (values == operator.upper))
    if len(held) and operator.tuning_proposals:
        yield warning(
            "at_bound",
            path,
            f"{len(held):,} of the values are held at a bound, first [{held[0]}] at "
            f"{values[held[0]]:.10g}, so the target acceptance of {operator.target_acceptance:g} "
            "may be out of their reach. Check those proposals, or widen the bounds.",
        )


def check_memory(
    operator: OperatorState, memory: ArrayMemory, path: FieldPath
) -> Iterator[Finding]:
    """The errors in values from a configuration, or in a memory from a snapshot."""
    try:
        values = values_of(memory)
        states = np.array([AutoState()], float) if memory.memories is None else _states_of(memory)
    except RefusalError as refusal:
        yield from (moved(f, (*path, *f.location)) for f in refusal.findings)
        return
    lower, upper = operator.lower or 0, operator.upper or 0
    if not (inside := (values >= lower) & (values <= upper)).all():
        place = int(inside.argmin())
        yield error(
            "start_out_of_bounds",
            (*path, "values", place),
            f"The value {values[place]:g} lies outside the bounds [{lower:.10g}, {upper:.10g}]. "
            "Move it inside, or set `lower` and `upper`.",
        )
    least = AutoState(EARLIEST_CLOCK, -1, 0, -1, 0, -1e3, False)
    most = AutoState(1e17, 1, 1e17, 1, MOST_REVERSALS, 1e3, True)
    if not ((states >= least) & (states <= most)).all():
        message = "No reports give these numbers. Use the snapshot as it was saved."
        yield error("invalid_value", (*path, "memories"), message)
