"""Creating, resuming and deleting a run."""

from gainkeeper.operators import scales, tuning
from gainkeeper.runs import views
from gainkeeper.runs.advice import advise
from gainkeeper.runs.estimators import require_storable
from gainkeeper.runs.loading import Loaded, load, read_config
from gainkeeper.runs.resuming import resume
from gainkeeper.runs.run import Outcome, Run, parts, require_run
from gainkeeper.saem import covariance
from gainkeeper.schemas.findings import (
    Finding,
    RefusalError,
    conflict,
    describe,
    info,
    invalid,
    quote,
)
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.parsing import decode
from gainkeeper.schemas.runs import Mode, OnChange, RunConfig, RunView

_HOW_TO_SWITCH = (
    " Restore the configuration, or resume with on_change=switch to do this on purpose."
)


def validate(config: RunConfig) -> RunView:
    """What opening a new run would answer."""
    loaded = load(config)
    run = _advised(Run("", 0, loaded.state), loaded)
    return views.view_at_load(run, config).model_copy(update={"name": None})


def validate_body(body: bytes) -> bytes:
    return validate(read_config(decode(body))).encode()


def open_run(
    name: str, body: bytes, mode: Mode, on_change: OnChange, source: Run | None, run: Run | None
) -> Outcome:
    config = read_config(decode(body))
    loaded = load(config)
    notes: list[Finding] = []
    if source is not None:
        loaded, notes = _started_from(source, loaded)
    if mode == "resume" or (mode == "either" and run is not None):
        return _resume(require_run(run, name), loaded, on_change)
    if run is not None and _has_progress(run):
        raise conflict(
            "run_exists",
            "name",
            f"The run {quote(name)} has already taken reports. Go on with it by mode=resume, "
            "delete it, or choose another name.",
        )

    # Chains that start together each ask to create the run, and must not end each other's tokens.
    chains = run.chains if run is not None and run.state == loaded.state else {}
    created = _advised(Run(name, run.revision + 1 if run else 1, loaded.state, chains), loaded)
    answer = views.view_at_load(created, config, notes).encode()
    return Outcome(created, answer, views.present_points(created), ("created", ""), created=True)


def delete_run(name: str, run: Run | None) -> Outcome:
    require_run(run, name)
    return Outcome(None)


def _resume(run: Run, loaded: Loaded, on_change: OnChange) -> Outcome:
    state, changes, notes = resume(run.state, loaded.state)
    if changes and on_change != "switch":
        raise RefusalError(409, *(_reworded(change, "error", _HOW_TO_SWITCH) for change in changes))
    require_storable(state)
    if run.state.schedule != state.schedule:
        state = tuning.settle_all_if_ended(state)
    resumed = _advised(run.changed(state=state, chains={} if changes else run.chains), loaded)
    notes += (_reworded(change, "info", " Switched, as asked.") for change in changes)
    event: tuple[EventKind, str] = ("resumed", "")
    if changes:
        event = ("switched", " ".join(map(describe, changes[:10])))
    answer = views.view_at_load(resumed, loaded.config, notes).encode()
    before = dict(parts(run.state))
    points = views.present_points(resumed)
    fresh = {key: point for key, point in points.items() if changes or key not in before}
    return Outcome(resumed, answer, fresh, event)


def _advised(run: Run, loaded: Loaded) -> Run:
    return run._replace(advice=[*loaded.findings, *advise(loaded.config, run)])


def _reworded(change: Finding, severity: str, ending: str) -> Finding:
    return change.model_copy(update={"severity": severity, "message": change.message + ending})


def _has_progress(run: Run) -> bool:
    """An imported snapshot has counts without reports."""
    return run.state.reports > 0 or any(
        (part.proposals if section == "operators" else part.count) > 0
        for (section, _), part in parts(run.state)
    )


def _started_from(source: Run, loaded: Loaded) -> tuple[Loaded, list[Finding]]:
    """Take another run's tuned values as the starts of the parts with the same ids."""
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
