"""A gain of 3/m, on a clock m that counts proposals and winds back when the value is wrong.

docs/tuning.md describes the rule. Whatever the reports, the gain after n proposals lies between
3/(n + 1) and 40·(n + 1)^−0.6, so both Robbins–Monro sums hold.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gainkeeper.errors import info
from gainkeeper.operators.rules.base import Batch, Rule, StepContext
from gainkeeper.operators.rules.robbins_monro import robbins_monro_step
from gainkeeper.operators.scales import to_position
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.rules import EARLIEST_CLOCK, MOST_REVERSALS, AutoMemory

_SCALE = 3.0
"""The error is least at 1 / |slope of acceptance against position|, about 3 for a random walk."""
_CEILING = 40.0
_LARGEST_MOVE = 3.0

_SEARCH_CLOCK = 2.0
_SATURATED = 0.9
_SETTLED_CLOCK = 24.0
_SIGMAS = 4.0
_NARROWING_SPEED = 0.009
"""Per proposal. A chain that has only strayed into a narrow region needs time to leave it."""

_CLEAR_SHIFT = 0.8
"""The share of the way from the target to 1 at which acceptance shows that the value is small."""
_TAIL_GAIN = 0.75
"""Relative to exponent 0.6."""

_RESHAPED_CLOCK = 4.0

_LINGERING_RISE = 1.5
_LINGERING_FLOOR = 0.2
_LINGERING_EVIDENCE = 8.0
"""How far exponent 0.6 would have moved on a streak, before it winds a lingering clock back."""

_SHORT_LEASE = 16.0
_LEASES_PER_CLOCK = 18.0
_LEASES_PER_STREAK = 32.0
_MOST_TOTAL_GAIN = 200
"""More than it spends on a bad start and a shift."""


class AutoState(NamedTuple):
    """The fields of `AutoMemory`."""

    clock: float = 1.0
    streak_error: float = 0.0
    streak_proposals: float = 0.0
    direction: int = 0
    reversals: int = 0
    rise_from: float = 0.0
    lingering: bool = False


def _gain(state: AutoState, proposals: int) -> float:
    slow: float = (proposals + 1) ** -0.6
    gain = min(_SCALE / min(state.clock, proposals + 1), _CEILING * slow)
    return max(gain, _LINGERING_FLOOR * slow) if state.lingering else gain


def update(state: AutoState, now: StepContext, batch: Batch) -> tuple[float, AutoState]:
    overdue = batch.proposals > max(1.0, _lease(state, now.proposals))
    proposals = now.proposals + batch.proposals
    full_lease = state.clock // _LEASES_PER_CLOCK
    state = _tick(state, now, batch)
    # Reports that come early, as pooled ones do, must not get more chances of a false alarm.
    if state.streak_proposals >= full_lease and _stands_out(state, now.target, proposals):
        state = _wind_back(state, now, batch)

    gain = _gain(state, proposals)
    total = min(batch.proposals * gain, 1.0 if overdue else max(_SCALE, gain))
    if total * abs(batch.error) > _LARGEST_MOVE:
        total = _LARGEST_MOVE / abs(batch.error)
    return robbins_monro_step(total, batch.error, batch.drift), state


def _tick(state: AutoState, now: StepContext, batch: Batch) -> AutoState:
    """Add the batch to the streak or start a new one, whichever is the stronger evidence."""
    clock, error, length, direction, reversals, rise_from, lingering = state
    proposals = float(now.proposals + batch.proposals)
    answered = error * batch.error <= 0 and length * error**2 > _noise(state, now.target)
    length += batch.proposals
    error += (batch.error - error) * (batch.proposals / length)
    extends = not answered and length * error**2 > batch.proposals * batch.error**2
    if not extends:
        error, length = batch.error, float(batch.proposals)

    # While all is rejected or all accepted, the errors say nothing of the distance left.
    saturated = abs(error) >= _SATURATED * (now.target if error < 0 else 1 - now.target)
    if extends and saturated and clock <= _SEARCH_CLOCK:
        clock = max(clock / 3, EARLIEST_CLOCK)
    else:
        clock = min(clock + batch.proposals, proposals + 1)
    return AutoState(
        clock, error, min(length, proposals), direction, reversals, rise_from, lingering
    )


def _noise(state: AutoState, target: float) -> float:
    """The most that chance explains of a streak's length times its squared mean error.

    Each reversal suggests that acceptances are correlated, and doubles it.
    """
    return _SIGMAS**2 * target * (1 - target) * (1 << state.reversals)


def _stands_out(state: AutoState, target: float, proposals: int) -> bool:
    error, length = state.streak_error, state.streak_proposals
    if state.lingering and length * abs(error) <= _LINGERING_EVIDENCE * proposals**0.6:
        return False
    return length * error**2 > _noise(state, target)


def _wind_back(state: AutoState, now: StepContext, batch: Batch) -> AutoState:
    """To the number of proposals in which an error of the streak's size stands out from noise."""
    clock, error, length, direction, reversals, rise_from, lingering = state
    proposals = now.proposals + batch.proposals
    wanted = max(_noise(state, now.target) / error**2, EARLIEST_CLOCK)
    if clock > _SETTLED_CLOCK or direction != 0:
        position = to_position(now.domain.scale, now.value)
        clearest = max(error, batch.error if batch.proposals >= _SHORT_LEASE else 0.0)
        if error > 0 and clearest < _CLEAR_SHIFT * (1 - now.target):
            # A visit to a heavy tail looks like this, and ends by itself.
            wanted = max(wanted, _SCALE * proposals**0.6 / _TAIL_GAIN)
        if direction * error < 0:
            reversals = min(reversals + 1, MOST_REVERSALS)
        if error < 0:
            wanted = max(wanted, _SCALE * now.target / _NARROWING_SPEED)
        elif direction <= 0:
            rise_from = position
        falls_back = error < 0 < direction and position - rise_from > _LINGERING_RISE
        if not lingering and (falls_back or reversals == MOST_REVERSALS):
            # Stay with the wider value: a narrow one would trap the chain where it fits.
            lingering = True
            clock = wanted = proposals + 1.0
        direction = -1 if error < 0 else 1
    return AutoState(min(clock, wanted), error, length, direction, reversals, rise_from, lingering)


def _lease(state: AutoState, proposals: int) -> float:
    """Short enough to notice a shift soon, and longer while a streak drags on."""
    per_unit_gain = 1 / _gain(state, proposals)
    clock = max(state.clock, _SCALE * per_unit_gain)
    watchful = min(per_unit_gain, max(_SHORT_LEASE, clock / _LEASES_PER_CLOCK))
    return max(watchful, min(_SCALE * per_unit_gain, state.streak_proposals / _LEASES_PER_STREAK))


def _reshaped(state: AutoState, _shift: float, change: float) -> AutoState:
    """The more the kernel has changed, the less is known of its right step."""
    clock = max(_RESHAPED_CLOCK, 0.5 / (change + 1e-9))
    if clock >= state.clock:
        return state
    return AutoState(clock, state.streak_error, state.streak_proposals)


def init(operator: OperatorState) -> AutoState:
    if not isinstance(operator.memory, AutoMemory):
        return AutoState()
    return AutoState(*(getattr(operator.memory, name) for name in AutoState._fields))


def _warnings(operator: OperatorState, path: FieldPath) -> Iterator[Finding]:
    if init(operator).lingering:
        yield info(
            "lingering",
            path,
            "The value that fits has gone up and down, so `auto` now tunes slowly. Either the "
            "chain lingers in regions of different width, or its acceptances come in long streaks. "
            "Check the mixing, and consider a second operator of another size.",
        )


RULE = Rule(
    init,
    update,
    _gain,
    _lease,
    total_gain=lambda _state, _proposals: _MOST_TOTAL_GAIN,
    memory=lambda state: AutoMemory(kind="auto", **state._asdict()),
    reshaped=_reshaped,
    warnings=_warnings,
    helpers=(_tick, _noise, _stands_out, _wind_back, _lease, robbins_monro_step),
)
