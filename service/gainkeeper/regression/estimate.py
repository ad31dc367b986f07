"""A recursive linear estimate as a part of a run."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.schemas.findings import Finding, error, invalid
from gainkeeper.schemas.regressions import (
    RegressionConfig,
    RegressionProgress,
    RegressionReport,
    RegressionState,
    RegressionView,
)
from gainkeeper.thinning import KEPT_NUMBERS, Point


def start(config: RegressionConfig, path: str, findings: list[Finding]) -> RegressionState:
    zeros = [0.0] * config.dimension
    state = RegressionState(
        **{name: getattr(config, name) for name in RegressionState.SETTINGS},
        defaulted=[
            name for name in RegressionState.SETTINGS if name not in config.model_fields_set
        ],
        coefficients=zeros if config.start is None else config.start,
        sensitivity=zeros,
        inverse_information=(1e6 * np.eye(config.dimension)).tolist() * (config.method == "rls"),
    )
    findings += check(state, path)
    return state


def check(state: RegressionState, path: str) -> Iterator[Finding]:
    if len(state.coefficients) != state.dimension:
        yield error("wrong_shape", f"{path}.start", f"Give {state.dimension} coefficients.")


def layout(state: RegressionState) -> tuple[int, bool]:
    return state.dimension, state.method == "rls"


def stored_numbers(state: RegressionState) -> int:
    return state.dimension * (2 + len(state.inverse_information)) + 4 * state.residual_window


def switch(stored: RegressionState, wanted: RegressionState) -> RegressionState:
    return stored.replace(**{name: getattr(wanted, name) for name in RegressionState.SETTINGS})


def absorb(
    state: RegressionState, report: RegressionReport, path: str
) -> tuple[RegressionState, list[Point]]:
    raise invalid("not_supported", path, "Regressions do not take rows yet.")


def point_of(state: RegressionState) -> Point:
    return Point(state.count, None, state.coefficients[:KEPT_NUMBERS])


def progress(state: RegressionState) -> RegressionProgress:
    return RegressionProgress(
        coefficients=state.coefficients, count=state.count, multiplier=state.multiplier
    )


def view(state: RegressionState) -> RegressionView:
    return RegressionView(**vars(progress(state)), method=state.method)
