"""Reading a run's history. The database joins each trace into one text, which is quick to parse."""

from functools import reduce

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, func, select, tuple_

from gainkeeper.numerics.thinning import Point, slot
from gainkeeper.runs.history import StoredHistory, TraceQuery
from gainkeeper.runs.state import Run, parts
from gainkeeper.schemas.history import Event
from gainkeeper.store.tables import events, operators, points

_FIELDS: list[ColumnElement[str]] = [
    func.coalesce(cast(points.c[name], Text), "null") for name in (*Point._fields, "revision")
]
_POINT = "[" + reduce(lambda before, field: before + "," + field, _FIELDS) + "]"
_PART = points.c.section, points.c.id
_TRACES = select(*_PART, "[" + func.aggregate_strings(_POINT, ",") + "]").group_by(*_PART)

_OF_PART = [points.c[name] == bindparam(name) for name in ("run", "section", "id")]
_SLOTS = select(points.c.slot).where(*_OF_PART, points.c.at < bindparam("now")).order_by("slot")
_TRACE = _TRACES.where(*_OF_PART)
_THINNED_TRACE = _TRACE.where(points.c.slot.in_(bindparam("slots", expanding=True)))

_ITS_OPERATOR = (operators.c.run == points.c.run) & (operators.c.id == points.c.id)
_PROPOSALS = select(operators.c.proposals).where(_ITS_OPERATOR).scalar_subquery()
# Diagnostics need every point in the last half of an operator's proposals. This leaves a margin.
_IS_EARLY = (points.c.section == "operators") & (5 * points.c.at < 2 * _PROPOSALS)
_SLOTS_PER_EARLY_POINT = 32
# A trace has points only where reports ended, so fixed slots would often be empty.
_SPARSE = (
    select(*_PART, func.min(points.c.slot))
    .group_by(*_PART, points.c.slot // _SLOTS_PER_EARLY_POINT)
    .correlate(None)
)

_ARRAYS = select(*_PART, points.c.at, points.c.numbers).where(
    points.c.section == "statistics", points.c.numbers.is_not(None)
)


def read_history(connection: Connection, run: Run, asked: TraceQuery) -> StoredHistory:
    """Only the points that will be shown are read. The present is one of them."""
    wanted = asked.parts_of(run)
    most, traces = asked.points_each(len(wanted)), {}
    for (section, key), count in wanted.items():
        statement, place = _TRACE, {"run": run.name, "section": section, "id": key}
        slots = (
            connection.scalars(_SLOTS, place | {"now": count}).all()
            if slot(count) + 1 >= most
            else []
        )
        kept = {}
        if len(slots) >= most:
            statement = _THINNED_TRACE
            kept = {"slots": [slots[index * len(slots) // (most - 1)] for index in range(most - 1)]}
        row = connection.execute(statement, {**place, **kept}).first()
        traces[section, key] = row[2] if row else "[]"
    return StoredHistory(run, _read_events(connection, run.name), traces)


def read_late_history(connection: Connection, run: Run) -> StoredHistory:
    """What diagnostics need: whole arrays, and little of an operator's first 40%."""
    is_kept = ~_IS_EARLY | tuple_(*_PART, points.c.slot).in_(_SPARSE.filter_by(run=run.name))
    rows = connection.execute(_TRACES.where(points.c.run == run.name, is_kept))
    found = {(row[0], row[1]): row[2] for row in rows}
    traces = {part: found.get(part, "[]") for part, _ in parts(run.state)}
    rows = connection.execute(_ARRAYS.filter_by(run=run.name))
    arrays = {((row[0], row[1]), row.at): row.numbers for row in rows}
    return StoredHistory(run, _read_events(connection, run.name), traces, arrays)


def _read_events(connection: Connection, name: str) -> list[Event]:
    statement = select(*events.c[tuple(Event.model_fields)]).filter_by(run=name)
    return [Event(**row) for row in connection.execute(statement.order_by("revision")).mappings()]
