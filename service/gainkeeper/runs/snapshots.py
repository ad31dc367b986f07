"""Putting a snapshot back: as a new run, or to rewind one."""

from collections.abc import Iterator

from gainkeeper.operators import resolving
from gainkeeper.operators.types import full_type_name
from gainkeeper.runs import views
from gainkeeper.runs.estimators import ESTIMATORS, require_storable
from gainkeeper.runs.run import Outcome, Run, parts, require_run
from gainkeeper.schemas.findings import Finding, conflict, error, refuse_errors
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.parsing import parse
from gainkeeper.schemas.runs import Snapshot


def put_snapshot(name: str, body: bytes, expected_revision: int | None, run: Run | None) -> Outcome:
    state = parse(Snapshot, body)
    require_storable(state)
    refuse_errors(check_snapshot(state))
    # `steps` may be left out. As no operator's count is larger, its limit then holds for all.
    counts = [operator.proposals for operator in state.operators.values()]
    state = state.replace(steps=max([state.steps, *counts]))
    if run is None and expected_revision is None:
        imported = Run(name, 1, state)
        answer, points = views.view(imported).encode(), views.present_points(imported)
        return Outcome(imported, answer, points, ("imported", ""), created=True)

    run = require_run(run, name)
    if expected_revision != run.revision:
        raise conflict(
            "revision_required" if expected_revision is None else "revision_conflict",
            "expected_revision",
            f"The run exists and is at revision {run.revision}. To replace its state and end "
            f"every chain's token, send expected_revision={run.revision}.",
        )
    rewound = run.changed(state=state, chains={}, advice=())
    message = f"From report {run.state.reports} to report {state.reports}."
    answer, points = views.view(rewound).encode(), views.present_points(rewound)
    return Outcome(rewound, answer, points, ("rewound", message))


def check_snapshot(state: Snapshot) -> Iterator[Finding]:
    for (section, key), part in parts(state):
        check = _check_operator if section == "operators" else ESTIMATORS[section].check
        yield from check(part, f"{section}.{key}")


def _check_operator(state: OperatorState, path: str) -> Iterator[Finding]:
    if (
        state.type is not None
        and (full := full_type_name(state.type, f"{path}.type")) != state.type
    ):
        yield error("invalid_value", f"{path}.type", f"In a snapshot, write {full} in full.")
    yield from resolving.check_value(state, path)
    for part, whole in (
        ("accepted", "proposals"),
        ("tuning_proposals", "proposals"),
        ("tuning_accepted", "tuning_proposals"),
    ):
        if getattr(state, part) > getattr(state, whole):
            message = f"{getattr(state, part)} exceeds `{whole}`. Use the snapshot as it was saved."
            yield error("invalid_value", f"{path}.{part}", message)
    if state.memory is not None and state.memory.kind != state.gain.kind:
        message = f"A gain of kind '{state.gain.kind}' cannot use this memory. Set it to null."
        yield error("invalid_value", f"{path}.memory", message)
