"""From an operator's configuration to its first state, with every setting checked."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import geometric_mean

from gainkeeper.errors import RefusalError, error, info, warning
from gainkeeper.gains.checks import check_settles
from gainkeeper.operators import scales, types
from gainkeeper.operators.extensions import with_array, with_covariance
from gainkeeper.operators.types import OperatorType
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import LogarithmicGain, PowerGain, Schedule
from gainkeeper.schemas.operators import (
    GainSource,
    OperatorConfig,
    OperatorState,
    Scale,
    ScheduleConfig,
)
from gainkeeper.schemas.rules import AnyGain, AutoGain

_OWN_TYPES = "the types 'random_walk', 'mala', 'hmc' and 'nuts'"
_TYPE_OPTIONS = {
    "dimension": _OWN_TYPES,
    "covariance": _OWN_TYPES,
    "integer": "BEAST's delta exchanges",
    "tree_height": "subtree slides",
    "taxa": "subtree slides",
}
_TUNING_SETTINGS = (
    "gain",
    "gain_exponent",
    "target_acceptance",
    "scale",
    "lower",
    "upper",
    "plausible_range",
)
FALLBACK_EXPONENT = 1.0

Level = OperatorConfig | ScheduleConfig


def resolve(
    config: OperatorConfig, schedule: ScheduleConfig, path: FieldPath, findings: list[Finding]
) -> OperatorState:
    """The state is sound only if no error was added to `findings`."""
    findings += check_gain_settings(config, path)
    findings += note_override(config, schedule, path)
    try:
        type_name = config.type and types.full_type_name(config.type, (*path, "type"))
    except RefusalError as refusal:
        findings += refusal.findings
        type_name, config = None, OperatorConfig(id=config.id)
    facts = types.type_named(type_name)
    findings += _check_applies(config, facts, path)

    scale = config.scale or facts.scale
    if scale != facts.scale:
        facts = _on_other_scale(facts, config, path, findings)
    value = facts.start if config.value is None else config.value
    if config.values:
        value = geometric_mean(config.values)
    lower, upper = (None, None) if value is None else _bounds(config, facts, scale, value)
    gain, source = resolve_gain(config, schedule, facts)
    is_default = {
        "gain": source in ("type", "fallback"),
        "scale": config.scale is None,
        "target_acceptance": config.target_acceptance is None and config.dimension is None,
        "lower": _is_implied(config.lower, facts.lower, lower) and not config.integer,
        "upper": _is_implied(config.upper, facts.upper, upper),
    }
    state = OperatorState.model_construct(
        type=type_name,
        weight=config.weight,
        gain=gain,
        gain_source=source,
        target_acceptance=config.target_acceptance
        or types.default_target(type_name, config.dimension),
        scale=scale,
        lower=lower,
        upper=upper,
        optimize=config.optimize,
        tune_until=config.tune_until,
        value=value,
        defaulted=[name for name, default in is_default.items() if default],
    )
    findings += (errors := list(check_value(state, path)))
    if not errors and facts.is_own:
        state = with_covariance(state, config, path, findings)
    return state if errors else with_array(state, config, path, findings)


def _on_other_scale(
    facts: OperatorType, config: OperatorConfig, path: FieldPath, findings: list[Finding]
) -> OperatorType:
    """A type's start and bounds belong to its own scale. A step size stays above 0 on any."""
    bare = OperatorType(target=facts.target, exponent=facts.exponent, is_own=facts.is_own)
    if facts.is_own and config.scale == "identity":
        floor = scales.runaway_bounds("log", abs(config.value or 1))[0]
        return replace(bare, start=facts.start, lower=floor)
    if facts.start is not None and config.value is None:
        message = f"The type's start is not for the {config.scale} scale. Give a start `value`."
        findings.append(error("missing_field", (*path, "value"), message))
    return bare


def _is_implied(given: float | None, of_type: float | None, resolved: float | None) -> bool:
    """A bound at the end of the scale is as good as none, unless it lifts the type's."""
    return given is None or (given != resolved and of_type in (None, given))


def _bounds(
    config: OperatorConfig, facts: OperatorType, scale: Scale, start: float
) -> tuple[float, float]:
    lower = facts.lower if config.lower is None else config.lower
    upper = facts.upper if config.upper is None else config.upper
    if config.integer:
        lower = max(lower or 0, types.INTEGER_FLOOR)
    far_below, far_above = scales.runaway_bounds(scale, start)
    # The ends of a scale are no bounds: a value that reached one could never leave it.
    if lower is None or (lower == 0 and scale != "identity"):
        lower = far_below
    if upper is None or (upper == 1 and scale == "logit"):
        upper = far_above
    return lower, upper


def _check_applies(
    config: OperatorConfig, facts: OperatorType, path: FieldPath
) -> Iterator[Finding]:
    """No setting is accepted and then ignored."""
    for option, owners in _TYPE_OPTIONS.items():
        if getattr(config, option) and option not in facts.options:
            message = f"`{option}` applies only to {owners}. Remove it, or change the `type`."
            yield error("setting_does_not_apply", (*path, option), message)
    if (config.tree_height is None) != (config.taxa is None):
        absent = "taxa" if config.taxa is None else "tree_height"
        yield error("missing_field", (*path, absent), "Give `tree_height` and `taxa` together.")

    if not facts.tunable and config.value is not None:
        message = f"{config.type} has nothing to tune. Remove the value {config.value:g}."
        yield error("setting_does_not_apply", (*path, "value"), message)
    elif config.value is None and config.values is None and facts.start is None:
        if config.lower is not None and config.upper is not None and config.lower > config.upper:
            yield _crossed_bounds(config.lower, config.upper, path)
        unused = [name for name in _TUNING_SETTINGS if getattr(config, name) is not None]
        if unused or (config.type and facts.tunable):
            remedy = "Give it a start `value`" if facts.tunable else f"Remove `{unused[0]}`"
            message = f"This operator has no value, so it is counted but never tuned. {remedy}."
            yield warning("not_tuned", (*path, "value"), message)


def check_value(operator: OperatorState, path: FieldPath) -> Iterator[Finding]:
    """Whether the value and its bounds allow tuning."""
    value, lower, upper, scale = operator.value, operator.lower, operator.upper, operator.scale
    if value is None or lower is None or upper is None:
        if (value, lower, upper) != (None, None, None):
            message = "`value`, `lower` and `upper` must all be numbers, or all null if not tuned."
            yield error("invalid_value", (*path, "value"), message)
        return

    allowed = "between 0 and 1" if scale == "logit" else "above 0"
    if not scales.lies_on(scale, value) or (
        scales.domain_of(operator).stays_positive and value <= 0
    ):
        yield error(
            "start_cannot_tune",
            (*path, "value"),
            f"A value of {value:g} can never tune on the {scale} scale. "
            f"Use one {allowed}, such as {0.75 if scale == 'logit' else 1}.",
        )
    elif off_scale := [
        b for b in ("lower", "upper") if not scales.lies_on(scale, getattr(operator, b))
    ]:
        for name in off_scale:
            message = (
                f"On the {scale} scale, use a bound {allowed} (got {getattr(operator, name):g})."
            )
            yield error("invalid_bounds", (*path, name), message)
    elif lower > upper:
        yield _crossed_bounds(lower, upper, path)
    elif not lower <= value <= upper:
        yield error(
            "start_out_of_bounds",
            (*path, "value"),
            f"The value {value:g} lies outside the bounds [{lower:.10g}, {upper:.10g}]. "
            "Move it inside, or set `lower` and `upper`.",
        )


def _crossed_bounds(lower: float, upper: float, path: FieldPath) -> Finding:
    message = f"`lower` is {lower:g}, above `upper`, {upper:g}. Swap or widen them."
    return error("invalid_bounds", (*path, "lower"), message)


def beast_gain(exponent: float) -> PowerGain:
    """BEAST counts the current proposal before it tunes, so its first gain is `2^−exponent`."""
    return PowerGain(kind="power", exponent=exponent, offset=1)


def _gains_set_on(level: Level) -> dict[str, AnyGain]:
    gains: dict[str, AnyGain] = {}
    if level.gain_exponent is not None:
        gains["gain_exponent"] = beast_gain(level.gain_exponent)
    if level.gain is not None:
        gains["gain"] = level.gain
    if isinstance(level, ScheduleConfig) and level.transform != "none":
        sqrt = level.transform == "sqrt"
        gains["transform"] = beast_gain(0.5) if sqrt else LogarithmicGain(kind="logarithmic")
    return gains


def check_gain_settings(level: Level, path: FieldPath) -> Iterator[Finding]:
    gains = _gains_set_on(level)
    if len(gains) > 1:
        names = " and ".join(f"`{name}`" for name in gains)
        yield error("conflicting_gain_settings", path, f"{names} each set the gain. Keep one.")
    for name, gain in gains.items():
        if isinstance(gain, Schedule):
            yield from check_settles(gain, (*path, name))


def note_override(
    operator: OperatorConfig, schedule: ScheduleConfig, path: FieldPath
) -> Iterator[Finding]:
    if schedule.transform != "none":
        for name in _gains_set_on(operator):
            yield info(
                "transform_overridden",
                (*path, name),
                f"This overrides the schedule's transform '{schedule.transform}' for this "
                "operator. Remove it to follow the schedule.",
            )


def resolve_gain(
    operator: OperatorConfig, schedule: ScheduleConfig, facts: OperatorType
) -> tuple[AnyGain, GainSource]:
    if own := list(_gains_set_on(operator).values()):
        return own[0], "operator"
    if shared := list(_gains_set_on(schedule).values()):
        return shared[0], "schedule"
    if facts.is_own:
        return AutoGain(kind="auto"), "type"
    if facts.exponent is not None:
        return beast_gain(facts.exponent), "type"
    return beast_gain(FALLBACK_EXPONENT), "fallback"
