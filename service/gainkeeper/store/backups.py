"""Backups. One is a SQLite database whatever its source, so it also moves runs between the two."""

import shutil
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import Connection, MetaData, select

from gainkeeper.errors import RefusalError, SetupError, quote, suggest
from gainkeeper.files import atomic_write
from gainkeeper.runs.history import TraceQuery, history
from gainkeeper.runs.snapshots import checked
from gainkeeper.schemas import limits
from gainkeeper.store import checksums, tables
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.history import read_history
from gainkeeper.store.migrate import explaining_failures, migrate, schema_revision
from gainkeeper.store.read import read_run, reporting_damage
from gainkeeper.store.write import delete_run

_ROWS_AT_ONCE = 1_000


class Written(NamedTuple):
    runs: int
    damaged: list[str]
    """These were damaged in the database already. The backup keeps them as they are."""


def back_up(source: Address, path: Path) -> Written:
    """Copy all runs as they were at one moment, without holding up writers."""
    if path.exists():
        raise SetupError(f"{path} exists, and a backup never overwrites. Choose another name.")
    if not path.parent.is_dir():
        raise SetupError(f"There is no folder {path.parent}. Make it first.")
    nothing = SetupError(
        f"There is no Gainkeeper database at {source}. Give this command the service's "
        "GAINKEEPER_DATA_DIR or GAINKEEPER_DATABASE_URL."
    )
    if source.file and not source.file.exists():
        raise nothing
    with TemporaryDirectory() as folder:  # `path` may be on a network disk, where SQLite fails.
        draft = Path(folder, "backup.db")
        with _opened(source) as database, database.reading() as reading:
            revision = schema_revision(reading, source)
            if revision is None:
                raise nothing
            names = _run_names(reading)
            with _opened(Address.of_file(draft)) as backup:
                migrate(backup, revision)
                with backup.writing() as writing:
                    _copy_rows(reading, writing)
        _publish(draft, path)
    with _upgraded_copy(path) as backup, backup.reading() as reading:
        return Written(len(names), _damaged(reading, names))


def restore(path: Path, target: Address, only: Collection[str] = (), replace: bool = False) -> int:
    """Add a backup's runs to a database, all or none. Gives their number."""
    with _upgraded_copy(path) as backup, backup.writing() as reading:
        names = _run_names(reading)
        for name in only:
            if name not in names:
                raise SetupError(f"{path} has no run {quote(name)}. {suggest(name, names)}")
        if only:
            reading.execute(tables.runs.delete().where(tables.runs.c.name.not_in(only)))
            names = set(only)
        if damaged := _damaged(reading, names):
            raise SetupError(
                f"In {path}, these runs are damaged: {quote(damaged)}. Nothing was restored. "
                "Use another backup, or choose the other runs with --run."
            )
        with _opened(target) as database:
            migrate(database)
            with database.writing() as writing:
                _make_room(writing, names, replace)
                _copy_rows(reading, writing)
                _pass_earlier_revisions(writing, names)
    return len(names)


def _damaged(connection: Connection, names: Iterable[str]) -> list[str]:
    """Each run must load, pass the checks of a snapshot, and have a history that can be read."""
    damaged = []
    for name in sorted(names):
        try:
            run = read_run(connection, name, 0, None).run
            checked(run.state)
            with reporting_damage(name):
                for chain in run.chains.values():
                    from_json(chain.handed)
                for part in TraceQuery(None, None, 0).parts_of(run):
                    history(read_history(connection, run, TraceQuery(*part, limits.TRACE_POINTS)))
        except RefusalError:
            damaged.append(name)
    return damaged


def _pass_earlier_revisions(connection: Connection, names: Iterable[str]) -> None:
    """A revision that a caller read before the restore must not fit the restored run."""
    runs, deleted = tables.runs, tables.deleted_runs
    for name in names:
        earlier = (
            select(deleted.c.revision).filter_by(digest=tables.digest_of(name)).scalar_subquery()
        )
        behind = runs.update().where(runs.c.name == name, runs.c.revision <= earlier)
        connection.execute(behind.values(revision=earlier + 1))


def _make_room(connection: Connection, names: set[str], replace: bool) -> None:
    taken = sorted(names & _run_names(connection))
    if taken and not replace:
        raise SetupError(
            f"The database already has {len(taken)} of these runs: {quote(taken)}. Nothing was "
            "restored. Choose others with --run, or overwrite them with --replace."
        )
    for name in taken:
        delete_run(connection, name)


def _run_names(connection: Connection) -> set[str]:
    return set(connection.scalars(select(tables.runs.c.name)))


def _copy_rows(reading: Connection, writing: Connection) -> None:
    """Reflected tables fit any release's schema, and pass stored documents on unparsed."""
    schema = MetaData()
    schema.reflect(reading if reading.dialect.name == "sqlite" else writing)
    for table in schema.sorted_tables:
        if table.name not in ("alembic_version", tables.deleted_runs.name):
            rows = reading.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for batch in rows.mappings().partitions():
                writing.execute(table.insert(), list(map(dict, batch)))


@contextmanager
def _opened(address: Address) -> Iterator[Database]:
    database = Database(address.url)
    try:
        with explaining_failures(address):
            yield database
    finally:
        database.engine.dispose()


def _publish(draft: Path, path: Path) -> None:
    # Out of WAL mode all of it is in the one file.
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")
    checksums.seal(draft)
    with atomic_write(path) as copy:
        shutil.copyfile(draft, copy)


@contextmanager
def _upgraded_copy(path: Path) -> Iterator[Database]:
    """The backup at this release's schema. The file itself is only read."""
    remedy = "Name a whole file that `gainkeeper backup` wrote."
    if checksums.is_altered(path):
        raise SetupError(f"{path} does not match its checksum. Nothing was restored. {remedy}")
    # Only a service's own database, with its write-ahead log, needs locks to be read.
    access = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    uri = f"{path.resolve().as_uri()}?{access}"
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        try:
            with (
                closing(sqlite3.connect(uri, uri=True)) as backup,
                closing(sqlite3.connect(copy)) as copied,
            ):
                backup.backup(copied)
                (verdict,) = copied.execute("PRAGMA integrity_check(1)").fetchone()
        except (sqlite3.Error, UnicodeDecodeError) as failure:
            raise SetupError(f"Cannot read {path}: {failure}. {remedy}") from None
        if verdict != "ok":
            raise SetupError(f"{path} is damaged: {' '.join(verdict.split())}. {remedy}")
        with _opened(Address.of_file(copy)) as database:
            with database.reading() as connection:
                if schema_revision(connection, Address.of_file(path)) is None:
                    raise SetupError(f"{path} is not a Gainkeeper database. {remedy}")
            migrate(database)
            yield database
