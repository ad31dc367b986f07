"""From rows to runs."""

from collections.abc import Collection
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache
from sqlalchemy import ClauseElement, Connection, RowMapping, Table, bindparam, select

from gainkeeper.runs.state import Chain, Lineage, Run, estimated_numbers
from gainkeeper.schemas.operators import OperatorState, ScheduleSettings
from gainkeeper.schemas.runs import SECTIONS, RunPage, RunSummary, Snapshot
from gainkeeper.store import prepared, tables

RUN_COUNTS = ("planned_steps", "reports", "steps", "delay_count")

_CACHE_BYTES = 48 * 2**20


@cache
def _stamps(count: int, *, lock: bool) -> ClauseElement:
    runs = tables.runs
    names = [bindparam(f"name_{index}", type_=runs.c.name.type) for index in range(count)]
    # Replicas lock in one order, and so cannot deadlock.
    statement = select(runs.c.name, runs.c.stamp).where(runs.c.name.in_(names)).order_by("name")
    return statement.with_for_update(key_share=True) if lock else statement


class Stamped(NamedTuple):
    stamp: int
    run: Run


def _rough_bytes(entry: Stamped) -> int:
    run = entry.run
    operators = len(run.state.operators) * (2000 + 100 * len(run.chains))
    return min(_CACHE_BYTES, 3000 + operators + 32 * estimated_numbers(run.state))


class RunCache:
    """Reads runs, and keeps recent ones. A kept run serves only if its stamp is still current."""

    def __init__(self) -> None:
        self._recent: LRUCache[str, Stamped] = LRUCache(_CACHE_BYTES, _rough_bytes)
        self._lock = Lock()

    def keep(self, entry: Stamped) -> None:
        with self._lock:
            self._recent[entry.run.name] = entry

    def last_seen(self, name: str) -> Stamped | None:
        with self._lock:
            return self._recent.get(name)

    def load(self, connection: Connection, names: Collection[str], *, lock: bool) -> dict[str, Run]:
        found = {}
        wanted = {f"name_{index}": name for index, name in enumerate(names)}
        stamps = prepared.execute(connection, _stamps(len(names), lock=lock), [wanted])
        for name, stamp in stamps.fetchall():
            entry = self.last_seen(name)
            if entry is None or entry.stamp != stamp:
                entry = Stamped(stamp, _read_run(connection, name))
                self.keep(entry)
            found[name] = entry.run
        return found


def _rows(connection: Connection, table: Table, name: str, *order: str) -> list[RowMapping]:
    statement = select(table).where(table.c.run == name).order_by(*order)
    return list(connection.execute(statement).mappings())


def _pick(row: RowMapping, names: Collection[str]) -> dict[str, Any]:
    return {name: row[name] for name in names}


def _read_run(connection: Connection, name: str) -> Run:
    head = connection.execute(select(tables.runs).filter_by(name=name)).mappings().one()
    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for row in _rows(connection, tables.operators, name, "position"):
        sections["operators"][row["id"]] = _pick(row, OperatorState.model_fields)
    for row in _rows(connection, tables.estimates, name, "position"):
        sections[row["section"]][row["id"]] = row["state"]
    schedule = _pick(head, ScheduleSettings.model_fields)
    state = {"format": 1, "schedule": schedule, **_pick(head, RUN_COUNTS), **sections}
    chains = {
        row["id"]: Chain(**_pick(row, Chain._fields))
        for row in _rows(connection, tables.chains, name, "id")
    }
    advice = [f for row in _rows(connection, tables.advice, name) for f in row["findings"]]
    lineage = Lineage(**_pick(head, Lineage._fields))
    return Run(name, head["revision"], Snapshot.model_validate(state), chains, advice, lineage)


def read_last_revision(name: str, connection: Connection) -> int:
    """Of any run that has or had this name; 0 if there was none."""
    present, deleted = (
        select(table.c.revision).filter_by(name=name)
        for table in (tables.runs, tables.deleted_runs)
    )
    return max(connection.scalars(present.union_all(deleted)), default=0)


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
