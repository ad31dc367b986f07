"""From changed runs to the few statements that store the difference."""

import random
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import sqlalchemy as sa

from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point, slot
from gainkeeper.runs.iterations import iterations_of
from gainkeeper.runs.state import Chain, Outcome, Run, parts
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.store import prepared, tables
from gainkeeper.store.read import RUN_COUNTS, Stamped

_KEPT_EVENTS = 200

Row = dict[str, Any]


def _is(table: sa.Table, *names: str) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == sa.bindparam(f"key_{name}") for name in names]


@cache
def _insert(table: sa.Table) -> sa.ClauseElement:
    return table.insert()


@cache
def _update(table: sa.Table) -> sa.ClauseElement:
    return table.update().where(*_is(table, *table.primary_key.columns.keys()))


@cache
def _delete(table: sa.Table) -> sa.ClauseElement:
    return table.delete().where(*_is(table, *table.primary_key.columns.keys()))


_CUT_TRACE = tables.points.delete().where(
    *_is(tables.points, "run", "section", "id"), tables.points.c.slot >= sa.bindparam("key_slot")
)
_OLDEST_KEPT_EVENT = (
    sa.select(tables.events.c.revision)
    .where(*_is(tables.events, "run"))
    .order_by(tables.events.c.revision.desc())
    .offset(sa.bindparam("newer", type_=sa.Integer))
    .limit(sa.literal_column("1"))
    .correlate(None)
    .scalar_subquery()
)
_CUT_EVENTS = tables.events.delete().where(
    *_is(tables.events, "run"), tables.events.c.revision < _OLDEST_KEPT_EVENT
)


def _as_key(key: Row) -> Row:
    return {f"key_{name}": value for name, value in key.items()}


def delete_run(connection: sa.Connection, name: str) -> bool:
    """Only its last revision stays. False if there is no such run."""
    runs, deleted = tables.runs, tables.deleted_runs
    locked = sa.select(runs.c.revision).filter_by(name=name).with_for_update()
    if (revision := connection.scalar(locked)) is None:
        return False
    for table in (runs, deleted):
        connection.execute(table.delete().filter_by(name=name))
    connection.execute(deleted.insert().values(name=name, revision=revision))
    return True


class UnitOfWork:
    """The changes of one transaction. A row is written once, however many reports change it."""

    def __init__(self, connection: sa.Connection, runs: Mapping[str, Run]) -> None:
        self.runs: dict[str, Run] = dict(runs)
        """As they stand after the outcomes so far."""
        self.written: dict[str, Stamped] = {}
        self._connection = connection
        self._stored = dict(runs)
        self._points: list[Row] = []
        self._statements: dict[tuple[sa.ClauseElement, tuple[str, ...]], list[Row]] = defaultdict(
            list
        )

    def enter(self, name: str, outcome: Outcome) -> None:
        if outcome.run is None or outcome.event:
            self.flush()  # What follows may remove rows that earlier outcomes added.
        if outcome.run is None:
            del self.runs[name], self._stored[name]
            delete_run(self._connection, name)
            return

        before, self.runs[name] = self.runs.get(name), outcome.run
        if outcome.event and before is not None:
            self._cut_history(before, outcome.run, outcome)
        for (section, key), points in outcome.points.items():
            place = {"run": name, "section": section, "id": key, "revision": outcome.run.revision}
            self._points += (place | _point_row(point) for point in points)
        if outcome.event:
            self.flush()
            kind, message = outcome.event
            event = {"kind": kind, "message": message, "time": time.time()}
            self._add(
                _insert(tables.events), {"run": name, "revision": outcome.run.revision, **event}
            )
            self._add(_CUT_EVENTS, {"key_run": name, "newer": _KEPT_EVENTS - 1})

    def flush(self) -> None:
        for name, run in self.runs.items():
            if run is not (stored := self._stored.get(name)):
                self._save(stored, run)
                self._stored[name] = run
        for row in self._points:
            self._add(_insert(tables.points), row)
        for (statement, _), rows in self._statements.items():
            prepared.execute(self._connection, statement, rows)
        self._points.clear()
        self._statements.clear()

    def _add(self, statement: sa.ClauseElement, row: Row) -> None:
        self._statements[statement, tuple(row)].append(row)

    def _cut_history(self, before: Run, after: Run, outcome: Outcome) -> None:
        remaining = dict(parts(after.state))
        cuts = {part: 0 for part, _ in parts(before.state) if part not in remaining}
        cuts |= {part: slot(points[0].at) for part, points in outcome.points.items()}
        for (section, key), first in cuts.items():
            place = {"run": after.name, "section": section, "id": key, "slot": first}
            self._add(_CUT_TRACE, _as_key(place))

    def _save(self, before: Run | None, after: Run) -> None:
        name, state = after.name, after.state
        self.written[name] = Stamped(random.getrandbits(63), after)
        head = _run_row(after) | {"stamp": self.written[name].stamp, "updated_at": time.time()}
        self._put(tables.runs, {"name": name}, before and _run_row(before), head)
        if before is None or before.advice is not after.advice:
            old = before and {"findings": before.advice}
            self._put(tables.advice, {"run": name}, old, {"findings": after.advice})

        run = {"run": name}
        old_operators = before.state.operators if before else {}
        self._sync(tables.operators, run, old_operators, state.operators, _operator_row)
        for section in ESTIMATORS:
            old_parts = getattr(before.state, section) if before else {}
            if (new_parts := getattr(state, section)) or old_parts:
                owner = run | {"section": section}
                self._sync(tables.estimates, owner, old_parts, new_parts, _estimate_row)
        old_chains = before.chains if before else {}
        self._sync(tables.chains, run, old_chains, after.chains, _chain_row)

    def _sync(
        self,
        table: sa.Table,
        owner: Row,
        before: Mapping[str, Any],
        after: Mapping[str, Any],
        row_of: Callable[[Any, int], Row],
    ) -> None:
        """Make the owner's rows in the table follow a change from `before` to `after`."""
        if before is after:
            return
        same_order = list(before) == list(after)
        places = {} if same_order else {key: place for place, key in enumerate(before)}
        for key in places.keys() - after.keys():
            self._add(_delete(table), _as_key(owner | {"id": key}))
        for place, (key, part) in enumerate(after.items()):
            old = before.get(key)
            if old is not part or not same_order:
                old_row = None if old is None else row_of(old, places.get(key, place))
                self._put(table, owner | {"id": key}, old_row, row_of(part, place))

    def _put(self, table: sa.Table, key: Row, before: Row | None, after: Row) -> None:
        if before is None:
            self._add(_insert(table), key | after)
            return
        changed = {
            column: value
            for column, value in after.items()
            if (old := before.get(column)) is not value and old != value
        }
        if changed:
            self._add(_update(table), _as_key(key) | changed)


def _run_row(run: Run) -> Row:
    counts = {name: getattr(run.state, name) for name in RUN_COUNTS} | iterations_of(run.state)
    return {"revision": run.revision, **vars(run.state.schedule), **counts, **run.lineage._asdict()}


def _operator_row(operator: OperatorState, position: int) -> Row:
    return {**vars(operator), "gain_exponent": operator.gain_exponent, "position": position}


def _point_row(point: Point) -> Row:
    row = {"slot": slot(point.at), **point._asdict()}
    if len(point.value) > KEPT_NUMBERS:
        row |= {"value": point.value[:KEPT_NUMBERS], "numbers": array("d", point.value).tobytes()}
    return row


def _chain_row(chain: Chain, _position: int) -> Row:
    return chain._asdict()


def _estimate_row(state: Any, position: int) -> Row:
    return {"state": state, "position": position}
