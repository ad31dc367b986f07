"""The errors in a regression's configuration, and in a state that may come from a snapshot."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.errors import error
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.regressions import Method, RegressionConfig, RegressionState

_GRADIENT_METHODS: tuple[Method, ...] = ("sign_balance", "stochastic_gradient")
_METHODS_WITH: dict[str, tuple[Method, ...]] = {
    "gain": _GRADIENT_METHODS,
    "normalization": _GRADIENT_METHODS,
    "window": ("sign_balance",),
    "min_multiplier": ("sign_balance",),
    "max_multiplier": ("sign_balance",),
    "forgetting": ("rls",),
    "initial_variance": ("rls",),
}
_AS_SAVED = "Use the snapshot as it was saved."


def check_config(config: RegressionConfig, path: FieldPath) -> Iterator[Finding]:
    for name, methods in _METHODS_WITH.items():
        if name in config.model_fields_set and config.method not in methods:
            yield error(
                "setting_does_not_apply",
                (*path, name),
                f"`{name}` applies to {' and '.join(methods)}, not to {config.method}. "
                "Remove it, or change the `method`.",
            )
    if config.start is not None and len(config.start) != config.dimension:
        message = f"This has {len(config.start):,} coefficients. Give {config.dimension}."
        yield error("wrong_shape", (*path, "start"), message)
    yield from _check_bounds(config, path)


def check_state(state: RegressionState, path: FieldPath) -> Iterator[Finding]:
    yield from _check_bounds(state, path)
    balanced = state.method == "sign_balance"
    recent = min(state.count, 2 * state.residual_window)
    lengths = {
        "coefficients": (state.dimension, state.dimension),
        "sensitivity": (state.dimension, state.dimension),
        "signs": (0, min(state.count, state.window) if balanced else 0),
        "errors": (0, recent),
        "predictions": (len(state.errors), len(state.errors)),
    }
    for name, (least, most) in lengths.items():
        if not least <= (length := len(getattr(state, name))) <= most:
            wanted = f"{most:,}" if least == most else f"at most {most:,}"
            message = f"This holds {length:,} numbers, but should hold {wanted}. {_AS_SAVED}"
            yield error("wrong_shape", (*path, name), message)

    lowest, highest = (state.min_multiplier, state.max_multiplier) if balanced else (1, 1)
    if not lowest <= state.multiplier <= highest:
        message = f"{state.multiplier:g} lies outside [{lowest:g}, {highest:g}]. {_AS_SAVED}"
        yield error("invalid_value", (*path, "multiplier"), message)
    if state.method != "rls" and state.count and not state.power:
        message = f"After {state.count:,} rows the power cannot be 0. {_AS_SAVED}"
        yield error("invalid_value", (*path, "power"), message)
    yield from _check_root(state, (*path, "information_root"))


def _check_bounds(
    settings: RegressionConfig | RegressionState, path: FieldPath
) -> Iterator[Finding]:
    if settings.min_multiplier > settings.max_multiplier:
        yield error(
            "invalid_bounds",
            (*path, "min_multiplier"),
            f"`min_multiplier` is {settings.min_multiplier:g}, above `max_multiplier`, "
            f"{settings.max_multiplier:g}. Swap or widen them.",
        )


def _check_root(state: RegressionState, path: FieldPath) -> Iterator[Finding]:
    root, size = state.information_root, state.dimension if state.method == "rls" else 0
    if [len(row) for row in root] != [size] * size:
        message = f"For {state.method}, this has {size} rows of {size} numbers. {_AS_SAVED}"
        yield error("wrong_shape", path, message)
    elif root and (np.tril(root, -1).any() or np.diagonal(root).min() <= 0):
        message = f"This must be upper triangular, with a diagonal above 0. {_AS_SAVED}"
        yield error("invalid_value", path, message)
