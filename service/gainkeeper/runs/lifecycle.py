"""Creating, resuming, freezing, restarting and deleting a run."""

from typing import Any, NamedTuple

from gainkeeper.errors import RefusalError, conflict, info, invalid, quote, refuse_errors
from gainkeeper.estimators.base import ESTIMATORS, ProposalEstimator
from gainkeeper.operators import update
from gainkeeper.operators.config import check_value
from gainkeeper.runs import views
from gainkeeper.runs.config import Loaded, advise, load
from gainkeeper.runs.identity import (
    Birth,
    holds_work,
    identity_from,
    only_own_work_since,
    overwritten,
    require_own,
    steered,
)
from gainkeeper.runs.resume import Pilot, Resumption, resume, started_from, with_stored_starts
from gainkeeper.runs.snapshots import checked, is_retry, put_back, rewinding
from gainkeeper.runs.state import (
    Lineage,
    Outcome,
    Run,
    parts,
    require_part,
    require_run,
    require_storable,
    require_weights,
)
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.runs import (
    SECTIONS,
    Freeze,
    Mode,
    OnChange,
    Restart,
    Restore,
    Rewind,
    RunConfig,
    RunView,
    Section,
    Snapshot,
)

_HOW_TO_SWITCH = (
    " Restore the configuration, or resume with on_change=switch to do this on purpose."
)
_NAMED = 10
"""How many parts an event names."""
_REJOINED = info(
    "rejoined",
    ("snapshot",),
    "Other chains have reported since this snapshot, so the run continues from its present state. "
    "To discard their work too, send rewind=all.",
)


def validate_config(config: RunConfig, state: Snapshot | None = None) -> RunView:
    """What opening a new run would return, or resuming one that is in this state."""
    loaded = load(config)
    run = _advised(Run("", 0, state or loaded.state), loaded)
    return views.view_at_load(run, config).model_copy(update={"name": None})


def open_run(
    birth: Birth,
    mode: Mode,
    on_change: OnChange,
    pilot: Pilot | None,
    config: RunConfig,
    run: Run | None,
) -> Outcome:
    loaded = load(config)
    if mode == "resume" or (mode == "either" and run is not None):
        return _resume(require_run(run, birth.name), loaded, on_change)
    if run is not None and run.state.reports:
        raise _exists(run, "has already taken reports")

    loaded, notes = (loaded, []) if pilot is None else started_from(pilot, loaded)
    lineage = Lineage(birth.identity, from_config=pilot is None)
    if run is None:
        created = Run(birth.name, birth.revision, loaded.state, lineage=lineage)
    elif run.state == loaded.state:
        created = run.changed()  # Chains that start together each ask to create the run.
    elif holds_work(run):
        raise _exists(run, "holds values that this configuration would replace")
    else:
        created = run.changed(state=loaded.state, chains={}, lineage=lineage)
    created = _advised(created, loaded)
    response = views.view_at_load(created, loaded.config, notes).encode()
    return Outcome(created, response, views.present_points(created), ("created", ""), created=True)


def _exists(run: Run, reason: str) -> RefusalError:
    remedy = "Continue it with mode=resume, delete it, or choose another name."
    return conflict("run_exists", ("name",), f"The run {quote(run.name)} {reason}. {remedy}")


class Return(NamedTuple):
    """How a sampler comes back with its save."""

    chain: str | None
    """The one that saved it."""
    as_chain: str | None
    rewind: Rewind
    on_change: OnChange
    request_id: str | None


def restore(birth: Birth, asked: Return, request: Restore, run: Run | None) -> Outcome:
    """Rewind and resume in one step, so that a refusal of either leaves the run as it was."""
    snapshot = request.snapshot
    loaded, state = load(request.config), checked(snapshot)
    chain, as_chain, rewind, on_change, request_id = asked
    identity = identity_from(snapshot, birth, run)
    lineage = overwritten(Lineage(identity, reporter=chain, request_id=request_id), snapshot, run)
    others = {}
    if run is not None:
        _fitted(run.state, loaded, on_change)  # Refuses a run that is another analysis.
    if run is not None and (run.chains or holds_work(run)):
        remedy = "Check that this job has its own save, or delete the run first."
        require_own(snapshot.origin, identity, run, remedy)
        if rewind == "own" or is_retry(request_id, run):
            others = {key: other for key, other in run.chains.items() if chain not in (None, key)}
            may_be_a_neighbours = others and as_chain not in (None, chain)
            if may_be_a_neighbours or not only_own_work_since(snapshot, chain, run):
                return _resume(run, loaded, on_change, _REJOINED)
            lineage = lineage._replace(turn=run.lineage.turn)

    after = put_back(birth, state, lineage, run)
    outcome = _resume(after._replace(revision=after.revision - 1, chains=others), loaded, on_change)
    assert outcome.run is not None and outcome.event is not None
    kind, message = rewinding(run, state)
    return outcome._replace(
        points=views.present_points(outcome.run),
        event=(kind, f"{message} {outcome.event[1]}".strip()),
        created=run is None,
    )


def _fitted(stored: Snapshot, loaded: Loaded, on_change: OnChange) -> tuple[Loaded, Resumption]:
    loaded = with_stored_starts(stored, loaded)
    state, changes, _ = resumption = resume(stored, loaded.state)
    if changes and on_change != "switch":
        raise RefusalError(409, *(_reworded(change, "error", _HOW_TO_SWITCH) for change in changes))
    require_storable(state)
    return loaded, resumption


def _resume(run: Run, loaded: Loaded, on_change: OnChange, *remarks: Finding) -> Outcome:
    loaded, (state, changes, notes) = _fitted(run.state, loaded, on_change)
    if run.state.schedule != state.schedule:
        state = update.finalize_all_if_ended(state)
    resumed = _advised(run.changed(state=state, chains={} if changes else run.chains), loaded)
    notes += (_reworded(change, "info", " Switched, as asked.") for change in changes)
    event: tuple[EventKind, str] = ("resumed", "")
    if changes:
        event = ("switched", " ".join(_told(change, state) for change in changes[:_NAMED]))
    response = views.view_at_load(resumed, loaded.config, [*remarks, *notes]).encode()
    before = dict(parts(run.state))
    points = views.present_points(resumed)
    fresh = {key: point for key, point in points.items() if changes or key not in before}
    return Outcome(resumed, response, fresh, event)


def _told(change: Finding, state: Snapshot) -> str:
    """An event has no path, so it names the part."""
    match change.location:
        case (str(section), int(index), *_) if section in SECTIONS:
            key = list(getattr(state, section))[index]
            return f"For {quote(key)}, {change.message[0].lower()}{change.message[1:]}"
    return change.message


def _applied_to(names: list[str]) -> str:
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1:,} more"]
    *first, last = names or ["nothing"]
    return f"This applies to {', '.join(first)}{' and ' if first else ''}{last}."


def _advised(run: Run, loaded: Loaded) -> Run:
    return run._replace(advice=[*loaded.findings, *advise(loaded.config, run)])


def _reworded(change: Finding, severity: str, ending: str) -> Finding:
    return change.model_copy(update={"severity": severity, "message": change.message + ending})


def freeze(name: str, request: Freeze, run: Run | None) -> Outcome:
    run = require_run(run, name)
    named: dict[str, list[str]] = {
        section: ids for section in SECTIONS if (ids := getattr(request, section, None)) is not None
    }
    sections: dict[str, Any] = {section: dict(getattr(run.state, section)) for section in SECTIONS}
    everything = not named and not request.weights
    for section in SECTIONS:
        for key in sections[section] if everything else named.get(section, ()):
            sections[section][key] = _frozen(section, require_part(run.state, section, key))
    names = [quote(key) for ids in named.values() for key in ids]
    if request.weights or (everything and run.state.weights):
        sections["weights"] = require_weights(run.state, ("weights",)).replace(frozen=True)
        names.append("the weights")

    run = run.changed(state=run.state.replace(**sections), lineage=steered(run))
    event = _applied_to(["everything"] if everything else names)
    return Outcome(run, views.view(run).encode(), event=("frozen", event))


def _frozen(section: Section, part: Any) -> Any:
    if section == "operators":
        return update.finalize(part).replace(frozen=True)
    estimator = ESTIMATORS[section]
    return estimator.freeze(part) if isinstance(estimator, ProposalEstimator) else part


def restart(name: str, request: Restart, run: Run | None) -> Outcome:
    run = require_run(run, name)
    operators, context = dict(run.state.operators), run.context()
    for key, value in request.operators.items():
        operator, path = require_part(run.state, "operators", key), ("operators", key)
        if update.averaged_value(operator) is None or not update.next_gain_of(operator, context):
            message = "Only an operator still tuning by dual averaging restarts. Leave it out."
            raise invalid("cannot_restart", path, message)
        operator = update.finalize(operator) if value is None else operator.replace(value=value)
        refuse_errors(check_value(operator, path))
        operators[key] = operator.replace(memory=None)

    run = run.changed(state=run.state.replace(operators=operators), lineage=steered(run))
    event = _applied_to([quote(key) for key in request.operators])
    return Outcome(run, views.view(run).encode(), event=("restarted", event))
