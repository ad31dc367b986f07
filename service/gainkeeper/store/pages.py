"""The list of runs, a page at a time."""

import unicodedata
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Connection, Double, cast, func, select, tuple_

from gainkeeper.errors import invalid
from gainkeeper.schemas.base import Id, Value
from gainkeeper.schemas.runs import RunOrder, RunPage, RunSort, RunSummary
from gainkeeper.store.tables import runs

_CURSOR = TypeAdapter(tuple[Value, Id])
# Doubles hold every count exactly, and so one kind of cursor serves all.
_KEYS: dict[RunSort, ColumnElement[Any]] = {
    "updated_at": cast(runs.c.updated_at, Double),
    "reports": cast(runs.c.reports, Double),
    "steps": cast(runs.c.steps, Double),
    "iterations": func.coalesce(cast(runs.c.iterations, Double), -1),
    "progress": func.coalesce(
        cast(runs.c.iterations, Double) / cast(runs.c.planned_iterations, Double),
        cast(runs.c.steps, Double) / cast(runs.c.planned_steps, Double),
        -1,
    ),
}


class PageQuery(NamedTuple):
    limit: int
    after: str | None = None
    contains: str | None = None
    sort: RunSort = "name"
    order: RunOrder = "asc"


def folded(name: str) -> str:
    """For comparing without case. SQLite's own `lower` knows only A to Z."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def read_page(query: PageQuery, connection: Connection) -> RunPage:
    limit, after, contains, sort, order = query
    keys = [runs.c.name] if sort == "name" else [_KEYS[sort], runs.c.name]
    statement = (
        select(*runs.c[tuple(RunSummary.model_fields)], keys[0].label("sorted_by"))
        .order_by(*(key.asc() if order == "asc" else key.desc() for key in keys))
        .limit(limit + 1)
    )
    if after is not None:
        place, last = tuple_(*keys), (after,) if sort == "name" else _read_cursor(after)
        statement = statement.where(place > last if order == "asc" else place < last)
    if contains is not None:
        statement = statement.where(runs.c.folded_name.contains(folded(contains), autoescape=True))
    rows = connection.execute(statement).mappings().all()

    cursor = None
    if len(rows) > limit:
        name, value = rows[limit - 1]["name"], rows[limit - 1]["sorted_by"]
        cursor = name if sort == "name" else to_json((value, name)).decode()
    return RunPage(runs=[RunSummary(**row) for row in rows[:limit]], next=cursor)


def _read_cursor(after: str) -> tuple[float, str]:
    try:
        return _CURSOR.validate_json(after)
    except ValidationError:
        message = "Send the `next` of the page before, with the same `sort`."
        raise invalid("invalid_value", ("after",), message) from None
