"""Starts that come from a stored run, and not from the configuration."""

from typing import NamedTuple

from gainkeeper.estimators.covariance import estimator as covariance
from gainkeeper.operators import scales
from gainkeeper.operators import update as tuning
from gainkeeper.runs.config import Loaded, load
from gainkeeper.runs.state import Run, require_run
from gainkeeper.schemas.findings import Finding, info, invalid, quote
from gainkeeper.schemas.runs import Snapshot


class Pilot(NamedTuple):
    """The run that `start_from` names. It need exist only when a run is created."""

    name: str
    run: Run | None


def started_from(pilot: Pilot, loaded: Loaded) -> tuple[Loaded, list[Finding]]:
    """Take another run's tuned values as the starts of the parts with the same ids."""
    source = require_run(pilot.run, pilot.name, "start_from")
    operators, covariances, taken = [], [], 0
    for config in loaded.config.operators:
        tuned, own = source.state.operators.get(config.id), loaded.state.operators[config.id]
        if tuned and tuned.value is not None and tuned.scale == own.scale:
            value = tuning.settle(tuned).value or tuned.value
            if own.value is not None:
                value = scales.clamp(scales.domain_of(own), value)
            config, taken = config.replace(value=value), taken + 1
        operators.append(config)
    for shape in loaded.config.covariances:
        adapted = source.state.covariances.get(shape.id)
        if adapted and (adapted.dimension, adapted.form) == (shape.dimension, shape.form):
            shape, taken = shape.replace(start=covariance.as_start(adapted)), taken + 1
        covariances.append(shape)
    if not taken:
        message = (
            f"The run {quote(source.name)} has no tuned operator or covariance that matches one "
            "here in id and scale or shape. Check the ids."
        )
        raise invalid("nothing_to_start_from", "start_from", message)
    message = f"{taken} starts are the tuned values of {quote(source.name)}. Counts begin at 0."
    started = load(loaded.config.replace(operators=operators, covariances=covariances))
    return started, [info("started_from", "start_from", message)]


def with_stored_starts(stored: Snapshot, loaded: Loaded) -> Loaded:
    """An operator that was tuned stays tuned, also if the configuration gives it no start."""
    operators = []
    for config in loaded.config.operators:
        old, own = stored.operators.get(config.id), loaded.state.operators[config.id]
        lacks_start = old and own.value is None and (old.type, old.scale) == (own.type, own.scale)
        operators.append(config.replace(value=old.value) if old and lacks_start else config)
    if operators == loaded.config.operators:
        return loaded
    return load(loaded.config.replace(operators=operators))
