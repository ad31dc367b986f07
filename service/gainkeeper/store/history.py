"""Reading a run's history.

The database joins each trace into one text. A Python object per row would hold the interpreter, and
with it every report, for a quarter of a second on a wide run.
"""

from functools import reduce

from sqlalchemy import ColumnElement, Connection, Text, cast, func, select

from gainkeeper.numerics.thinning import Point
from gainkeeper.runs.history import StoredHistory
from gainkeeper.runs.state import Run, parts
from gainkeeper.schemas.history import Event
from gainkeeper.schemas.runs import Section
from gainkeeper.store.tables import events, operators, points

_FIELDS: list[ColumnElement[str]] = [
    func.coalesce(cast(points.c[name], Text), "null") for name in (*Point._fields, "revision")
]
_POINT = "[" + reduce(lambda before, field: before + "," + field, _FIELDS) + "]"
_PART = points.c.section, points.c.id
_TRACES = select(*_PART, "[" + func.aggregate_strings(_POINT, ",") + "]").group_by(*_PART)

_ITS_OPERATOR = (operators.c.run == points.c.run) & (operators.c.id == points.c.id)
_PROPOSALS = select(operators.c.proposals).where(_ITS_OPERATOR).scalar_subquery()
# Diagnostics need every point in the last half of an operator's proposals. This leaves a margin.
_IS_EARLY = (points.c.section == "operators") & (5 * points.c.at < 2 * _PROPOSALS)
_SLOTS_PER_EARLY_POINT = 32

_ARRAYS = select(*_PART, points.c.at, points.c.numbers).where(
    points.c.section == "statistics", points.c.numbers.is_not(None)
)


def read_history(
    connection: Connection, run: Run, section: Section | None, key: str | None, *, late: bool
) -> StoredHistory:
    """`late` reads what diagnostics need: whole arrays, and little of an operator's first 40%."""
    wanted = [k for k, _ in parts(run.state) if section in (None, k[0]) and key in (None, k[1])]
    sections = {part[0] for part in wanted}
    statement = _TRACES.where(points.c.run == run.name, points.c.section.in_(sections))
    if key is not None:
        statement = statement.where(points.c.id == key)
    if late:
        statement = statement.where(~_IS_EARLY | (points.c.slot % _SLOTS_PER_EARLY_POINT == 0))
    found = {(row[0], row[1]): row[2] for row in connection.execute(statement)}
    traces = {part: found.get(part, "[]") for part in wanted}
    rows = connection.execute(_ARRAYS.filter_by(run=run.name)) if late else ()
    arrays = {((row[0], row[1]), row.at): row.numbers for row in rows}
    return StoredHistory(run, _read_events(connection, run.name), traces, arrays)


def _read_events(connection: Connection, name: str) -> list[Event]:
    statement = select(*events.c[tuple(Event.model_fields)]).filter_by(run=name)
    return [Event(**row) for row in connection.execute(statement.order_by("revision")).mappings()]
