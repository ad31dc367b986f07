"""How far an operator can travel, and the warnings when that is too little.

The reach assumes that every proposal is accepted, or every one rejected. Real travel slows near
the goal, so an operator whose reach only just covers the distance still ends some way off.
"""

from collections.abc import Iterator
from math import fsum, inf, sqrt
from typing import NamedTuple

from gainkeeper.errors import warning
from gainkeeper.gains.analysis import check_offset, reach_of
from gainkeeper.gains.sums import total_gain
from gainkeeper.operators import scales
from gainkeeper.operators.stages import delay_left, is_tunable, proposals_left, tuning_left
from gainkeeper.operators.types import type_named
from gainkeeper.schemas import limits
from gainkeeper.schemas.analysis import OperatorReach
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorConfig, OperatorState
from gainkeeper.schemas.runs import Snapshot

_SLIDE_SIZES = (0.25, 0.45)
"""Where BEAST's subtree slide settles, in units of H/√(2n − 1): beast3 pull request 218."""
_FAR_REACHING_EXPONENT = 0.6
_TYPICAL_STEPS = 1_000_000


class Horizon(NamedTuple):
    """The rest of a run, in steps from now."""

    steps: int
    is_planned: bool
    delay: float
    """Longer than the schedule's, which counts only the proposals of tunable operators."""
    tuning_ends: int
    total_weight: float

    def tuned_proposals(self, operator: OperatorState) -> int:
        share, own_end = operator.weight / self.total_weight, proposals_left(operator)
        last = min(share * self.tuning_ends, inf if own_end is None else own_end)
        return max(0, round(last - share * min(self.delay, self.tuning_ends)))


def horizon_of(state: Snapshot) -> Horizon | None:
    """None if tuning is switched off, or no tunable operator is ever picked."""
    schedule, operators = state.schedule, state.operators.values()
    tunable_weight = fsum(operator.weight for operator in operators if is_tunable(operator))
    if not (schedule.auto_optimize and tunable_weight):
        return None
    total_weight = fsum(operator.weight for operator in operators)
    delay = min(delay_left(state) * total_weight / tunable_weight, limits.COUNT)
    planned = max(0, (state.planned_steps or 0) - state.steps)
    steps = planned or min(round(delay) + _TYPICAL_STEPS, limits.COUNT)
    end = steps if (left := tuning_left(state)) is None else min(steps, left)
    return Horizon(steps, planned > 0, delay, end, total_weight)


def check_delay(state: Snapshot, horizon: Horizon) -> Iterator[Finding]:
    delay = state.schedule.auto_optimize_delay
    if not horizon.delay:
        return
    lasts = f"The delay of {delay:,} tunable proposals"
    if round(horizon.delay) != delay:
        lasts += f" takes about {horizon.delay:,.0f} more steps. That"
    if horizon.delay >= horizon.tuning_ends:
        limit = "the run" if horizon.tuning_ends == horizon.steps else "`tune_until`"
        yield warning(
            "no_adaptation",
            ("schedule", "auto_optimize_delay"),
            f"{lasts} outlasts the {horizon.tuning_ends:,} steps that {limit} allows, so no "
            "adaptation takes place. Shorten the delay, or tune for longer.",
        )
    elif horizon.is_planned and horizon.delay > horizon.steps / 2:
        yield warning(
            "long_delay",
            ("schedule", "auto_optimize_delay"),
            f"{lasts} leaves {horizon.delay / horizon.steps:.0%} of the {horizon.steps:,} steps "
            "untuned. Shorten the delay, or lengthen the run.",
        )


class _Goal(NamedTuple):
    """Where the right value may lie."""

    low: float
    high: float
    name: str
    field: str


def reach_within(
    horizon: Horizon, config: OperatorConfig, operator: OperatorState
) -> OperatorReach | None:
    """None if the operator is not tuned, or if its gain depends on what it meets."""
    if not is_tunable(operator) or not isinstance(operator.gain, Schedule):
        return None
    assert operator.value is not None
    proposals, target = horizon.tuned_proposals(operator), operator.target_acceptance
    total = total_gain(operator.gain, operator.tuning_proposals, proposals)
    # On the way to 0 such a value takes the steps that fit, and only drops those that do not.
    domain = scales.domain_of(operator)._replace(stays_positive=False)
    ends = [scales.move(domain, operator.value, total * error) for error in (-target, 1 - target)]
    decades = None if operator.scale == "identity" else reach_of(total, target)
    size, goal = _expected_size(config), _goal(config)
    return OperatorReach(
        steps=horizon.steps,
        tuned_proposals=proposals,
        total_gain=total,
        log10_up=decades and decades.log10_up,
        log10_down=decades and decades.log10_down,
        lowest=min(ends),
        highest=max(ends),
        expected_size=size and [size.low, size.high],
        suggested_start=goal and _best_start(operator, goal),
    )


def check_reach(
    horizon: Horizon, config: OperatorConfig, operator: OperatorState, path: FieldPath
) -> Iterator[Finding]:
    if not is_tunable(operator) or operator.frozen or not operator.weight:  # Weight 0 is a choice.
        return
    goal, span = _goal(config), reach_within(horizon, config, operator)
    if goal:
        yield from _check_bounds(operator, goal, path)
    if not (horizon.tuned_proposals(operator) if span is None else span.total_gain):
        delayed = horizon.delay > 0 and horizon.delay >= horizon.tuning_ends
        if not (operator.tuning_proposals or delayed):
            yield _never_tunes(horizon, operator, path)
        return
    if span is None:
        return

    assert isinstance(operator.gain, Schedule)
    if horizon.is_planned:
        tuned = operator.tuning_proposals + span.tuned_proposals
        yield from check_offset(operator.gain, tuned, path)
    if goal and _falls_short(operator, span, goal):
        yield warning(
            "short_reach",
            path,
            f"{_describe(horizon, operator, span)} That is short of {goal.name}, {goal.low:.3g} to "
            f"{goal.high:.3g}. {_remedy(operator, span)}",
        )
    elif unknown := _unknown_scale(config, operator):
        yield warning(
            "short_reach",
            path,
            f"With exponent 1, a poor start stays poor. {_describe(horizon, operator, span)} "
            f"Set `gain_exponent` to {_FAR_REACHING_EXPONENT}, or {unknown}.",
        )


def _expected_size(config: OperatorConfig) -> _Goal | None:
    if config.tree_height is None or config.taxa is None:
        return None
    low, high = (share * config.tree_height / sqrt(2 * config.taxa - 1) for share in _SLIDE_SIZES)
    return _Goal(low, high, "the size expected on this tree", "tree_height")


def _goal(config: OperatorConfig) -> _Goal | None:
    """The least range that holds all that the user expects."""
    size = _expected_size(config)
    if config.plausible_range is None:
        return size
    ends = [*config.plausible_range, *(size[:2] if size else ())]
    return _Goal(min(ends), max(ends), "the plausible range", "plausible_range")


def _best_start(operator: OperatorState, goal: _Goal) -> float:
    """A value grows bolder at the pace 1 − target and more timid at the pace target."""
    domain = scales.domain_of(operator)
    timid, bold = sorted(
        scales.to_position(
            domain.scale, end if scales.lies_on(operator.scale, end) else scales.clamp(domain, end)
        )
        for end in (goal.low, goal.high)
    )
    return scales.to_value(domain.scale, timid + operator.target_acceptance * (bold - timid))


def _falls_short(operator: OperatorState, span: OperatorReach, goal: _Goal) -> bool:
    domain = scales.domain_of(operator)
    low, high = scales.clamp(domain, goal.low), scales.clamp(domain, goal.high)
    if operator.tuning_proposals:  # It may have found its place, and need not visit both ends.
        return span.highest < low or span.lowest > high
    return span.lowest > low or span.highest < high


def _unknown_scale(config: OperatorConfig, operator: OperatorState) -> str | None:
    """What to say instead, where nothing speaks for the start that exponent 1 depends on."""
    if operator.type is None and operator.gain_source == "fallback":
        return "set it to 1 if the start is that close"
    is_slide = "tree_height" in type_named(operator.type).options
    if is_slide and operator.gain_exponent == 1 and config.tree_height is None:
        return "give `tree_height` and `taxa` to have the start checked"
    return None


def _check_bounds(operator: OperatorState, goal: _Goal, path: FieldPath) -> Iterator[Finding]:
    domain = scales.domain_of(operator)
    if goal.low < domain.lower or goal.high > domain.upper:
        yield warning(
            "range_beyond_bounds",
            (*path, goal.field),
            f"The value stays within [{domain.lower:.10g}, {domain.upper:.10g}] on the "
            f"{operator.scale} scale, which does not cover {goal.name}, {goal.low:.3g} to "
            f"{goal.high:.3g}. Widen `lower` and `upper`, or narrow the range.",
        )


def _never_tunes(horizon: Horizon, operator: OperatorState, path: FieldPath) -> Finding:
    if proposals := horizon.tuned_proposals(operator):
        cause = f"The gain is 0 for all its {proposals:,} proposals", "Let the gain start sooner"
    elif not horizon.tuning_ends:
        cause = "The schedule's `tune_until` leaves no step to tune in", "Raise it"
    elif not horizon.tuned_proposals(operator.replace(tune_until=None)):
        share = operator.weight / horizon.total_weight
        cause = f"With {share:.3g} of the weight it is unlikely to be picked", "Raise its `weight`"
    else:
        cause = f"`tune_until`, {operator.tune_until}, passes before tuning starts", "Raise it"
    message = f"{cause[0]}, so no adaptation takes place. {cause[1]}, or set `optimize` to false."
    return warning("no_adaptation", path, message)


def _describe(horizon: Horizon, operator: OperatorState, span: OperatorReach) -> str:
    assumed = "" if horizon.is_planned else " (assumed; set `planned_steps`)"
    text = (
        f"In {span.steps:,} steps{assumed}, with {span.tuned_proposals:,} tuned proposals, the "
        f"value can go from {operator.value:.3g} down to {span.lowest:.3g} or up to "
        f"{span.highest:.4g}"
    )
    if operator.scale != "log":
        return f"{text}."
    assert operator.value is not None
    down, up = span.lowest / operator.value, span.highest / operator.value
    return f"{text} ({down:.3g}× to {up:.4g}×)."


def _remedy(operator: OperatorState, span: OperatorReach) -> str:
    slow = (operator.gain_exponent or 0) > _FAR_REACHING_EXPONENT
    change = f"Set `gain_exponent` to {_FAR_REACHING_EXPONENT}" if slow else "Raise the gain"
    if operator.tuning_proposals:
        return f"{change}, and resume with on_change=switch."
    return f"{change}, tune for longer, or start at {span.suggested_start:.3g}."
