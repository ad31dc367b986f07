"""What can be read of a run, from the database to the response's bytes."""

from math import inf

from gainkeeper.diagnostics.run import diagnose
from gainkeeper.numerics.thinning import slot
from gainkeeper.runs import views
from gainkeeper.runs.history import TraceQuery, history
from gainkeeper.runs.identity import Expected, snapshot_of
from gainkeeper.runs.state import WEIGHTS, Run, require_part, require_run
from gainkeeper.store.history import read_history, read_late_history
from gainkeeper.store.read import reporting_damage
from gainkeeper.store.reader import Reading

_COST_PER_POINT = 10


def view(name: str, reading: Reading) -> bytes:
    return views.view(require_run(reading.run(name), name)).encode()


def snapshot(expected: Expected, reading: Reading) -> bytes:
    return snapshot_of(expected.check(reading.run(expected.name))).model_dump_json().encode()


def traces(name: str, asked: TraceQuery, reading: Reading) -> bytes:
    section, key, _ = asked
    run = require_run(reading.run(name, [WEIGHTS] if section == "operators" else None), name)
    if key is not None and not asked.parts_of(run):
        require_part(run.state, section or "operators", key, ("id",))
    with reporting_damage(name):
        return history(read_history(reading.connection, run, asked)).encode()


def cost_of_traces(run: Run | None, asked: TraceQuery) -> float:
    if run is None:
        return inf
    points = (min(slot(count) + 1, asked.points) for count in asked.parts_of(run).values())
    return run.state.cost() + _COST_PER_POINT * sum(points)


def diagnostics(name: str, reading: Reading) -> bytes:
    run = require_run(reading.run(name), name)
    return diagnose(read_late_history(reading.connection, run)).encode()
