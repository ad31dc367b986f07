"""Putting a snapshot back: as a new run, or to rewind one."""

from collections.abc import Iterator
from typing import NamedTuple

from gainkeeper.errors import conflict, error, refuse_errors
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.operators.config import check_value
from gainkeeper.operators.extensions import check_extensions
from gainkeeper.operators.types import full_type_name
from gainkeeper.runs import views
from gainkeeper.runs.identity import Birth, identity_from, overwritten, require_own
from gainkeeper.runs.state import Lineage, Outcome, Run, parts, require_run, require_storable
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.weights import config as weights


class Overwrite(NamedTuple):
    """What the caller allows a snapshot to replace."""

    expected_revision: int | None
    replace: bool
    request_id: str | None


def put_snapshot(birth: Birth, asked: Overwrite, snapshot: Snapshot, run: Run | None) -> Outcome:
    state, identity = checked(snapshot), identity_from(snapshot, birth, run)
    expected_revision, replace, request_id = asked
    if run is not None and is_retry(request_id, run):
        return Outcome(run, views.view(run).encode(), created=expected_revision is None)
    if run is not None or expected_revision is not None:
        revision = require_run(run, birth.name).revision
        if expected_revision != revision:
            raise conflict(
                "revision_required" if expected_revision is None else "revision_conflict",
                ("expected_revision",),
                f"The run exists and is at revision {revision}. To replace its state and end "
                f"every chain's token, send expected_revision={revision}.",
            )
    if run is not None and not replace:
        remedy = "Check the file and the name. To overwrite the run on purpose, send replace=true."
        require_own(snapshot.origin, identity, run, remedy)
    lineage = overwritten(Lineage(identity, request_id=request_id), snapshot, run)
    after = put_back(birth, state, lineage, run)
    response, points = views.view(after).encode(), views.present_points(after)
    return Outcome(after, response, points, rewinding(run, state), created=run is None)


def is_retry(request_id: str | None, run: Run) -> bool:
    return request_id is not None and request_id == run.lineage.request_id


def put_back(birth: Birth, state: Snapshot, lineage: Lineage, run: Run | None) -> Run:
    """A run that holds just this state, and no chain."""
    return Run(birth.name, run.revision + 1 if run else birth.revision, state, lineage=lineage)


def rewinding(run: Run | None, state: Snapshot) -> tuple[EventKind, str]:
    if run is None:
        return "imported", ""
    return "rewound", f"It went from report {run.state.reports:,} to report {state.reports:,}."


def checked(state: Snapshot) -> Snapshot:
    require_storable(state)
    refuse_errors(check_snapshot(state))
    # `steps` may be left out. As no operator's count is larger, its limit then holds for all.
    counts = [operator.proposals for operator in state.operators.values()]
    return state.replace(origin=None, steps=max([state.steps, *counts]))


def check_snapshot(state: Snapshot) -> Iterator[Finding]:
    for (section, key), part in parts(state):
        check = _check_operator if section == "operators" else ESTIMATORS[section].check
        yield from check(part, (section, key))
    if state.weights:
        yield from weights.check(state.weights, state.operators)


def _check_operator(state: OperatorState, path: FieldPath) -> Iterator[Finding]:
    if (
        state.type is not None
        and (full := full_type_name(state.type, (*path, "type"))) != state.type
    ):
        yield error("invalid_value", (*path, "type"), f"In a snapshot, write {full} in full.")
    yield from check_value(state, path)
    yield from check_extensions(state, path)
    for part, whole in (
        ("accepted", "proposals"),
        ("failed", "proposals"),
        ("tuning_proposals", "proposals"),
        ("tuning_accepted", "tuning_proposals"),
    ):
        if getattr(state, part) > getattr(state, whole):
            message = f"{getattr(state, part)} exceeds `{whole}`. Use the snapshot as it was saved."
            yield error("invalid_value", (*path, part), message)
    if state.memory is not None and state.memory.kind != state.gain.kind:
        message = f"A gain of kind '{state.gain.kind}' cannot use this memory. Set it to null."
        yield error("invalid_value", (*path, "memory"), message)
