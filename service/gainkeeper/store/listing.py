"""Pages of runs."""

from sqlalchemy import Connection, select

from gainkeeper.schemas.runs import RunPage, RunSummary
from gainkeeper.store import tables


def read_page(
    after: str | None, limit: int, contains: str | None, connection: Connection
) -> RunPage:
    runs = tables.runs
    statement = select(*runs.c[tuple(RunSummary.model_fields)]).order_by("name").limit(limit + 1)
    if after is not None:
        statement = statement.where(runs.c.name > after)
    if contains is not None:
        statement = statement.where(runs.c.name.icontains(contains, autoescape=True))
    found = [RunSummary(**row) for row in connection.execute(statement).mappings()]
    return RunPage(runs=found[:limit], next=found[limit - 1].name if len(found) > limit else None)
