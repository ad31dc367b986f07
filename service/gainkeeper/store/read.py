"""From rows to runs."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Connection, RowMapping, Table, bindparam, func, select
from sqlalchemy.exc import OperationalError

from gainkeeper.errors import conflict, quote
from gainkeeper.runs.state import (
    WEIGHTS,
    Chain,
    Lineage,
    Need,
    Needs,
    PartKey,
    Run,
    has_needed,
    parts,
)
from gainkeeper.schemas.operators import OperatorState, ScheduleSettings
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.schemas.weights import WeightsState
from gainkeeper.store import prepared, tables

logger = logging.getLogger(__name__)

RUN_COUNTS = ("planned_steps", "reports", "steps", "delay_count")

_COST_PER_PART, _CHARACTERS_PER_NUMBER = 100, 10


@cache
def _stamps(count: int, *, lock: bool) -> ClauseElement:
    runs = tables.runs
    names = [bindparam(f"name_{index}", type_=runs.c.name.type) for index in range(count)]
    # Replicas lock in one order, and so cannot deadlock.
    statement = select(runs.c.name, runs.c.stamp).where(runs.c.name.in_(names)).order_by("name")
    return statement.with_for_update(key_share=True) if lock else statement


def read_stamps(connection: Connection, names: Collection[str], *, lock: bool) -> dict[str, int]:
    wanted = {f"name_{index}": name for index, name in enumerate(names)}
    return dict(prepared.execute(connection, _stamps(len(names), lock=lock), [wanted]).fetchall())


class Stamped(NamedTuple):
    stamp: int
    run: Run
    absent: frozenset[Need] = frozenset()
    """What is left out of `run`, because nothing has needed it."""

    def covers(self, needs: Needs) -> bool:
        if not self.absent or needs is None:
            return not self.absent
        return self.absent.isdisjoint(needs) and has_needed(self.run.state, needs)


def read_run(
    connection: Connection, name: str, stamp: int, needs: Needs, known: Stamped | None = None
) -> Stamped:
    """Reads only what is needed and not `known` already."""
    if known is not None and known.stamp == stamp and known.covers(needs):
        return known
    with reporting_damage(name):
        is_current = known is not None and known.stamp == stamp
        run = known.run if known and is_current else _read_core(connection, name)
        entry = _completed(connection, stamp, run, needs)
        return entry if entry.covers(needs) else _completed(connection, stamp, entry.run, None)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, OperationalError) as failure:
        if isinstance(failure, OperationalError) and "decode to UTF-8" not in str(failure):
            raise
        logger.error("A run is damaged", extra={"run": name, "reason": str(failure)[:500]})
        message = (
            f"What is stored for the run {quote(name)} is damaged. Delete the run, or restore it "
            "from a backup with `gainkeeper restore --replace`."
        )
        raise conflict("run_damaged", ("name",), message) from failure


def _completed(connection: Connection, stamp: int, run: Run, needs: Needs) -> Stamped:
    run, absent = _with_estimates(connection, run, needs)
    if run.state.weights is not None:
        return Stamped(stamp, run, absent)
    table = tables.weights
    if needs is None or WEIGHTS in needs:
        if (stored := connection.scalar(select(table.c.state).filter_by(run=run.name))) is not None:
            run = run._replace(state=run.state.replace(weights=WeightsState.model_validate(stored)))
    elif connection.scalar(select(table.c.run).filter_by(run=run.name)):
        absent |= {WEIGHTS}
    return Stamped(stamp, run, absent)


def _with_estimates(connection: Connection, run: Run, needs: Needs) -> tuple[Run, frozenset[Need]]:
    table, found = tables.estimates, dict(parts(run.state))
    listed = select(table.c.section, table.c.id).filter_by(run=run.name).order_by("position")
    stored: list[PartKey] = [(section, key) for section, key in connection.execute(listed)]
    missing = (set(stored) if needs is None else set(stored) & set(needs)) - found.keys()
    if missing:
        states = select(table.c.section, table.c.id, table.c.state).filter_by(run=run.name)
        for section, key, state in connection.execute(
            states.where(table.c.id.in_({key for _, key in missing}))
        ):
            if (section, key) in missing:
                checked = Snapshot.model_validate({"format": 1, section: {key: state}})
                found[section, key] = getattr(checked, section)[key]
    sections: dict[str, dict[str, Any]] = {section: {} for section, _ in stored}
    for section, key in filter(found.__contains__, stored):
        sections[section][key] = found[section, key]
    return run._replace(state=run.state.replace(**sections)), frozenset(set(stored) - found.keys())


def _rows(connection: Connection, table: Table, name: str, *order: str) -> list[RowMapping]:
    statement = select(table).where(table.c.run == name).order_by(*order)
    return list(connection.execute(statement).mappings())


def _pick(row: RowMapping, names: Collection[str]) -> dict[str, Any]:
    return {name: row[name] for name in names}


def _read_core(connection: Connection, name: str) -> Run:
    """All but the estimates and the weights."""
    head = connection.execute(select(tables.runs).filter_by(name=name)).mappings().one()
    operators = {
        row["id"]: _pick(row, OperatorState.model_fields)
        for row in _rows(connection, tables.operators, name, "position")
    }
    schedule = _pick(head, ScheduleSettings.model_fields)
    state = {"format": 1, "schedule": schedule, **_pick(head, RUN_COUNTS), "operators": operators}
    listed = select(*tables.chains.c[("id", *Chain._fields)]).filter_by(run=name).order_by("id")
    chains = {key: Chain(*fields) for key, *fields in connection.execute(listed)}
    advice = [f for row in _rows(connection, tables.advice, name) for f in row["findings"]]
    lineage = Lineage(**_pick(head, Lineage._fields))
    return Run(
        name,
        head["revision"],
        Snapshot.model_validate(state),
        chains,
        advice,
        lineage,
        head["reserved_until"],
    )


def read_answer(connection: Connection, name: str, chain: str) -> bytes:
    """The response to a chain's last request. Only a retry needs it, so no cache holds it."""
    statement = select(tables.chains.c.answer).filter_by(run=name, id=chain)
    return bytes(connection.execute(statement).scalar_one())


def read_cost(connection: Connection, name: str) -> float:
    cost = 0.0
    for table, *documents in (
        (tables.operators, "gain", "covariance", "array"),
        (tables.estimates, "state"),
        (tables.weights, "state"),
    ):
        lengths = (func.sum(func.length(table.c[column])) for column in documents)
        sizes = select(func.count(), *lengths).where(table.c.run == name)
        rows, *characters = connection.execute(sizes).one()
        cost += _COST_PER_PART * rows + sum(filter(None, characters)) / _CHARACTERS_PER_NUMBER
    return cost


def read_last_revision(connection: Connection, name: str) -> int:
    """Of any run that has or had this name; 0 if there was none."""
    present = select(tables.runs.c.revision).filter_by(name=name)
    deleted = select(tables.deleted_runs.c.revision).filter_by(digest=tables.digest_of(name))
    return max(connection.scalars(present.union_all(deleted)), default=0)
