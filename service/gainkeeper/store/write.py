"""From changed runs to the few statements that store the difference."""

import random
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any

import sqlalchemy as sa

from gainkeeper.errors import RefusalError, missing_run
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point, slot
from gainkeeper.runs.identity import replaced
from gainkeeper.runs.iterations import iterations_of
from gainkeeper.runs.state import (
    WEIGHTS,
    Chain,
    Change,
    Needs,
    Outcome,
    PartKey,
    Run,
    changed_keys,
    history_cuts,
)
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.store import prepared, tables
from gainkeeper.store.cache import RunCache
from gainkeeper.store.pages import folded
from gainkeeper.store.read import RUN_COUNTS, Stamped, read_answer, read_run, read_stamps

_KEPT_EVENTS = 200
_POINTS_DELETED_AT_ONCE = 1_000
_CUTTING_EVENTS = ("created", "imported", "rewound", "switched")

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
# For a report that saw only some estimates. It can only raise their counts.
_RAISE_ITERATIONS = (
    tables.runs.update()
    .where(*_is(tables.runs, "name"), tables.runs.c.iterations < sa.bindparam("count"))
    .values(iterations=sa.bindparam("count"))
)


def _as_key(key: Row) -> Row:
    return {f"key_{name}": value for name, value in key.items()}


def delete_run(connection: sa.Connection, name: str) -> None:
    """Only its last revision stays."""
    runs, deleted = tables.runs, tables.deleted_runs
    revision = connection.scalar(sa.select(runs.c.revision).filter_by(name=name).with_for_update())
    connection.execute(runs.delete().filter_by(name=name))
    connection.execute(deleted.delete().filter_by(digest=tables.digest_of(name)))
    connection.execute(deleted.insert().values(digest=tables.digest_of(name), revision=revision))


class UnitOfWork:
    """The changes of one transaction. A row is written once, however many reports change it."""

    def __init__(self, connection: sa.Connection, recent: RunCache, names: Collection[str]) -> None:
        self.stored: dict[str, Stamped] = {}
        """The runs that were used, as their rows have them."""
        self._connection = connection
        self._recent = recent
        self._stamps = read_stamps(connection, names, lock=True)
        self._changed: dict[str, Run] = {}
        self._answers: dict[tuple[str, str], bytes] = {}
        self._points: list[Row] = []
        self._statements: dict[tuple[sa.ClauseElement, tuple[str, ...]], list[Row]] = defaultdict(
            list
        )

    def apply(self, name: str, change: Change, needs: Needs) -> Outcome | Exception:
        """A change's own failure is returned, as it does not spoil the transaction."""
        try:
            before = self._load(name, needs)
        except RefusalError as damage:
            return damage
        try:
            outcome = change(before)
        except Exception as failure:
            return failure
        if outcome.run is not None and outcome.run is not before:
            self._enter(before, outcome.run, outcome)
        elif outcome.chain is not None:
            self.flush()
            return outcome._replace(response=read_answer(self._connection, name, outcome.chain))
        return outcome

    def add_points(self, run: Run, points: Iterable[tuple[PartKey, Point]]) -> None:
        """For a change that is committed already. A rewind since then has made them void."""
        self.flush()
        events = tables.events
        cuts = sa.select(events.c.revision).filter_by(run=run.name)
        cuts = cuts.where(events.c.revision > run.revision, events.c.kind.in_(_CUTTING_EVENTS))
        if run.name in self._stamps and self._connection.scalar(cuts) is None:
            for part, point in points:
                self._add_trace(run, part, [point])

    def cut_ahead(self, basis: Run, cuts: Mapping[PartKey, range]) -> None:
        """For a rewind of `basis` that is about to be committed, unless the run has moved on."""
        self.flush()
        revision = sa.select(tables.runs.c.revision).filter_by(name=basis.name)
        if self._connection.scalar(revision) == basis.revision:
            self._cut_history(basis.name, cuts)
            self.flush()

    def delete_some(self, name: str, identity: str | None) -> bool | RefusalError:
        """A slice of the run's history, and with the last slice the run. True when it is gone."""
        self.flush()
        found = self._connection.scalar(sa.select(tables.runs.c.identity).filter_by(name=name))
        if found is None or identity not in (None, found):
            return missing_run(name) if found is None else replaced(name)
        key = tables.points.primary_key.columns
        some = sa.select(*key).filter_by(run=name).limit(_POINTS_DELETED_AT_ONCE)
        deleted = self._connection.execute(tables.points.delete().where(sa.tuple_(*key).in_(some)))
        if deleted.rowcount == _POINTS_DELETED_AT_ONCE:
            return False
        delete_run(self._connection, name)
        del self._stamps[name]
        self.stored.pop(name, None)
        return True

    def _load(self, name: str, needs: Needs) -> Run | None:
        if name in self._changed:
            if self.stored[name].covers(needs):
                return self._changed[name]
            self.flush()
        if name not in self._stamps:
            return None
        known = self.stored.get(name) or self._recent.last_seen(name)
        entry = self.stored[name] = read_run(
            self._connection, name, self._stamps[name], needs, known
        )
        return entry.run

    def _enter(self, before: Run | None, after: Run, outcome: Outcome) -> None:
        name = after.name
        if outcome.event:
            self.flush()  # What follows may remove rows that earlier outcomes added.
            if before is not None:
                self._cut_history(name, history_cuts(before.state, outcome))
        self._changed[name] = after
        if outcome.chain is not None:
            self._answers[name, outcome.chain] = outcome.response
        for part, points in outcome.points.items():
            self._add_trace(after, part, points)
        if outcome.event:
            self.flush()
            kind, message = outcome.event
            event = {"kind": kind, "message": message, "time": time.time()}
            self._add(_insert(tables.events), {"run": name, "revision": after.revision, **event})
            self._add(_CUT_EVENTS, {"key_run": name, "newer": _KEPT_EVENTS - 1})

    def flush(self) -> None:
        for name, run in self._changed.items():
            stored = self.stored.get(name)
            stamp = self._stamps[name] = random.getrandbits(63)
            entry = self.stored[name] = Stamped(
                stamp, run, stored.absent if stored else frozenset()
            )
            self._save(stored and stored.run, entry)
        for row in self._points:
            self._add(_insert(tables.points), row)
        for (statement, _), rows in self._statements.items():
            prepared.execute(self._connection, statement, rows)
        self._changed.clear()
        self._answers.clear()
        self._points.clear()
        self._statements.clear()

    def _add(self, statement: sa.ClauseElement, row: Row) -> None:
        self._statements[statement, tuple(row)].append(row)

    def _add_trace(self, run: Run, part: PartKey, points: Iterable[Point]) -> None:
        place = {"run": run.name, "section": part[0], "id": part[1], "revision": run.revision}
        self._points += (place | _point_row(point) for point in points)

    def _cut_history(self, name: str, cuts: Mapping[PartKey, range]) -> None:
        for (section, key), slots in cuts.items():
            place = {"run": name, "section": section, "id": key, "slot": slots.start}
            self._add(_CUT_TRACE, _as_key(place))

    def _save(self, before: Run | None, entry: Stamped) -> None:
        stamp, after, absent = entry
        name, state = after.name, after.state
        head = _run_row(before, after) | {"stamp": stamp, "updated_at": time.time()}
        if absent <= {WEIGHTS}:
            iterations = iterations_of(state)
            if before is None or iterations != iterations_of(before.state):
                head |= iterations
        elif state.statistics or all(section != "statistics" for section, _ in absent):
            self._add(
                _RAISE_ITERATIONS, {"key_name": name, "count": iterations_of(state)["iterations"]}
            )
        if before is None:
            self._add(_insert(tables.runs), head | {"name": name, "folded_name": folded(name)})
        else:
            self._add(_update(tables.runs), head | {"key_name": name})
        if before is None or before.advice is not after.advice:
            old = before and {"findings": before.advice}
            self._put(tables.advice, {"run": name}, old, {"findings": after.advice})

        run = {"run": name}
        if (old_weights := before.state.weights if before else None) is not state.weights:
            if state.weights is None:
                self._add(_delete(tables.weights), _as_key(run))
            else:
                old_row = {"state": old_weights} if old_weights else None
                self._put(tables.weights, run, old_row, {"state": state.weights})
        old_operators = before.state.operators if before else {}
        self._sync(tables.operators, run, old_operators, state.operators, _operator_row)
        for section in ESTIMATORS:
            old_parts = getattr(before.state, section) if before else {}
            if (new_parts := getattr(state, section)) or old_parts:
                owner = run | {"section": section}
                self._sync(tables.estimates, owner, old_parts, new_parts, _estimate_row)
        self._sync_chains(name, before.chains if before else {}, after.chains)

    def _sync_chains(
        self, name: str, before: Mapping[str, Chain], after: Mapping[str, Chain]
    ) -> None:
        if before is after:
            return
        for key in before.keys() - after.keys():
            self._add(_delete(tables.chains), {"key_run": name, "key_id": key})
        for key in changed_keys(before, after):
            old = before[key]._asdict() if key in before else None
            row = after[key]._asdict() | {"answer": self._answers.get((name, key), b"")}
            self._put(tables.chains, {"run": name, "id": key}, old, row)

    def _sync(
        self,
        table: sa.Table,
        owner: Row,
        before: Mapping[str, Any],
        after: Mapping[str, Any],
        row_of: Callable[[Any], Row],
    ) -> None:
        """Make the owner's rows in the table follow a change from `before` to `after`."""
        if before is after:
            return
        if list(before) == list(after):
            for key in changed_keys(before, after):
                self._put(table, owner | {"id": key}, row_of(before[key]), row_of(after[key]))
            return
        for key in before.keys() - after.keys():
            self._add(_delete(table), _as_key(owner | {"id": key}))
        places = {key: place for place, key in enumerate(before)}
        for place, (key, part) in enumerate(after.items()):
            old = row_of(before[key]) | {"position": places[key]} if key in before else None
            self._put(table, owner | {"id": key}, old, row_of(part) | {"position": place})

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


def _run_row(before: Run | None, run: Run) -> Row:
    """The columns that have changed."""
    old, new = before and before.state, run.state
    counts = ((name, getattr(new, name)) for name in RUN_COUNTS)
    row = {name: count for name, count in counts if not old or getattr(old, name) != count}
    if not old or old.schedule is not new.schedule:
        row |= vars(new.schedule)
    if not before or before.lineage is not run.lineage:
        row |= run.lineage._asdict()
    if not before or before.reserved_until != run.reserved_until:
        row["reserved_until"] = run.reserved_until
    return row | {"revision": run.revision}


def _operator_row(operator: OperatorState) -> Row:
    return {**vars(operator), "gain_exponent": operator.gain_exponent}


def _point_row(point: Point) -> Row:
    row = {"slot": slot(point.at), **point._asdict()}
    if len(point.value) > KEPT_NUMBERS:
        row |= {"value": point.value[:KEPT_NUMBERS], "numbers": array("d", point.value).tobytes()}
    return row


def _estimate_row(state: Any) -> Row:
    return {"state": state}
