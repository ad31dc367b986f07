"""Putting a snapshot back: as a new run, or to rewind one."""

from collections.abc import Iterator

from gainkeeper.errors import conflict, error, refuse_errors
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.operators.config import check_value
from gainkeeper.operators.types import full_type_name
from gainkeeper.runs import views
from gainkeeper.runs.state import Outcome, Run, parts, require_run, require_storable
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot


def put_snapshot(
    name: str, expected_revision: int | None, snapshot: Snapshot, run: Run | None
) -> Outcome:
    state = checked(snapshot)
    if run is not None or expected_revision is not None:
        revision = require_run(run, name).revision
        if expected_revision != revision:
            raise conflict(
                "revision_required" if expected_revision is None else "revision_conflict",
                ("expected_revision",),
                f"The run exists and is at revision {revision}. To replace its state and end "
                f"every chain's token, send expected_revision={revision}.",
            )
    after = Run(name, run.revision + 1 if run else 1, state)
    response, points = views.view(after).encode(), views.present_points(after)
    return Outcome(after, response, points, rewinding(run, state), created=run is None)


def rewinding(run: Run | None, state: Snapshot) -> tuple[EventKind, str]:
    if run is None:
        return "imported", ""
    return "rewound", f"From report {run.state.reports} to report {state.reports}."


def checked(state: Snapshot) -> Snapshot:
    require_storable(state)
    refuse_errors(check_snapshot(state))
    # `steps` may be left out. As no operator's count is larger, its limit then holds for all.
    counts = [operator.proposals for operator in state.operators.values()]
    return state.replace(steps=max([state.steps, *counts]))


def check_snapshot(state: Snapshot) -> Iterator[Finding]:
    for (section, key), part in parts(state):
        check = _check_operator if section == "operators" else ESTIMATORS[section].check
        yield from check(part, (section, key))


def _check_operator(state: OperatorState, path: FieldPath) -> Iterator[Finding]:
    if (
        state.type is not None
        and (full := full_type_name(state.type, (*path, "type"))) != state.type
    ):
        yield error("invalid_value", (*path, "type"), f"In a snapshot, write {full} in full.")
    yield from check_value(state, path)
    for part, whole in (
        ("accepted", "proposals"),
        ("tuning_proposals", "proposals"),
        ("tuning_accepted", "tuning_proposals"),
    ):
        if getattr(state, part) > getattr(state, whole):
            message = f"{getattr(state, part)} exceeds `{whole}`. Use the snapshot as it was saved."
            yield error("invalid_value", (*path, part), message)
    if state.memory is not None and state.memory.kind != state.gain.kind:
        message = f"A gain of kind '{state.gain.kind}' cannot use this memory. Set it to null."
        yield error("invalid_value", (*path, "memory"), message)
