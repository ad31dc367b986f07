"""An operator's own covariance, or its array of values: at the start, on a resume, from a pilot."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.covariances import adaptation
from gainkeeper.covariances.algebra import as_start, root
from gainkeeper.covariances.checks import check_covariance, identity
from gainkeeper.errors import error, invalid
from gainkeeper.operators import arrays, warmup
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorConfig, OperatorState


def with_covariance(
    state: OperatorState, config: OperatorConfig, path: FieldPath, findings: list[Finding]
) -> OperatorState:
    form, dimension, start = config.covariance, config.dimension, config.covariance_start
    if form is None:
        if dimension is not None and state.type != "random_walk":
            message = "Here `dimension` is that of the `covariance`. Give both or neither."
            findings.append(error("setting_does_not_apply", (*path, "dimension"), message))
        return state
    most = limits.DIMENSION if form == "dense" else limits.ARRAY_NUMBERS
    if dimension is None:
        message = "A `covariance` needs the `dimension`: how many coordinates a draw has."
        errors = [error("missing_field", (*path, "dimension"), message)]
    elif dimension > most:
        remedy = "Set `covariance` to 'diagonal', or adapt" if form == "dense" else "Adapt"
        message = f"A {form} covariance has at most {most:,} coordinates. {remedy} blocks."
        errors = [error("limit_exceeded", (*path, "dimension"), message)]
    else:
        place = (*path, "covariance_start")
        errors = [] if start is None else list(check_covariance(start, dimension, form, place))
        if not errors:
            factor = identity(dimension, form) if start is None else root(np.array(start, float))
            state = state.replace(covariance=adaptation.first_memory(factor))
            errors += _check_settings(state, path)
    findings += errors
    return state


def with_array(
    state: OperatorState, config: OperatorConfig, path: FieldPath, findings: list[Finding]
) -> OperatorState:
    for name, needed in (("values", "size"), ("covariance_start", "covariance")):
        if getattr(config, name) is not None and getattr(config, needed) is None:
            findings.append(error("missing_field", (*path, needed), f"`{name}` needs `{needed}`."))
    if config.size is None:
        return state
    if state.value is None:
        message = "An operator with a `size` needs a start. Give `value`, `values` or a `type`."
        findings.append(error("missing_field", (*path, "value"), message))
    elif config.values is not None and (len(config.values) != config.size or config.value):
        message = f"Give either one `value`, or {config.size:,} `values`."
        findings.append(error("wrong_shape", (*path, "values"), message))
    else:
        values = np.broadcast_to(np.array(config.values or state.value, float), config.size)
        state = state.replace(array=(memory := arrays.first_memory(values)))
        findings += _check_settings(state, path)
        findings += arrays.check_memory(state, memory, path)
    return state


def _check_settings(state: OperatorState, path: FieldPath) -> Iterator[Finding]:
    if state.scale != "log" or state.value is None:
        message = "With a `size` or a `covariance`, the value is tuned on the log scale. Remove it."
        yield error("setting_does_not_apply", (*path, "scale"), message)
    if state.array is not None and state.covariance is not None:
        message = "An operator has a `size` or a `covariance`, but not both. Keep one."
        yield error("setting_does_not_apply", (*path, "size"), message)
    elif state.array is not None and state.gain.kind == "dual_averaging":
        message = "Dual averaging does not tune an array. Use `auto` or a schedule."
        yield error("setting_does_not_apply", (*path, "gain"), message)


def check_extensions(state: OperatorState, path: FieldPath) -> Iterator[Finding]:
    """The errors in a state from a snapshot."""
    if state.covariance is not None or state.array is not None:
        yield from _check_settings(state, path)
    if state.covariance is not None:
        yield from adaptation.check_memory(state.covariance, (*path, "covariance"))
    if state.array is not None:
        yield from arrays.check_memory(state, state.array, (*path, "array"))


def stored_numbers(state: OperatorState) -> int:
    if state.covariance is not None:
        return warmup.stored_numbers(state, state.covariance)
    return 0 if state.array is None else arrays.stored_numbers(state.array)


def same_layout(one: OperatorState, other: OperatorState) -> bool:
    return (one.size, one.covariance_layout) == (other.size, other.covariance_layout)


def carried_over(stored: OperatorState, resumed: OperatorState) -> OperatorState:
    """The resumed operator with what the stored one has learned. They have the same layout."""
    if stored.array is None:
        return resumed.replace(covariance=stored.covariance)
    memory = stored.array if resumed.gain.kind == "auto" else stored.array.replace(memories=None)
    return arrays.with_values(resumed, memory, arrays.values_of(memory))


def started_from(
    config: OperatorConfig, pilot: OperatorState, own: OperatorState
) -> OperatorConfig:
    """The configuration, which has the pilot's value, with the rest. They have the same layout."""
    if pilot.covariance is not None:
        start = as_start(adaptation.factor_of(pilot.covariance))
        return config.replace(covariance_start=start.tolist())
    if pilot.array is not None:
        values = arrays.values_of(pilot.array).clip(own.lower or 0, own.upper)
        return config.replace(value=None, values=values.tolist())
    return config


def refuse_replay(state: OperatorState, key: str) -> None:
    if state.array is not None:
        message = f"{key!r} has a `size`, and a replay holds single proposals. Send reports."
        raise invalid("setting_does_not_apply", ("operator",), message)
