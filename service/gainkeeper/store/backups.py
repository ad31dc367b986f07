"""Backups. One is a SQLite database whatever its source, so it also moves runs between the two."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, MetaData, select

from gainkeeper.errors import SetupError, quote, suggest
from gainkeeper.files import atomic_write
from gainkeeper.store import tables
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.migrate import explaining_failures, migrate, schema_revision

_ROWS_AT_ONCE = 1_000


def back_up(source: Address, path: Path) -> int:
    """Copy all runs as they were at one moment, without holding up writers. Gives their number."""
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
    return len(names)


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
        with _opened(target) as database:
            migrate(database)
            with database.writing() as writing:
                _make_room(writing, names, replace)
                _copy_rows(reading, writing)
    return len(names)


def _make_room(connection: Connection, names: set[str], replace: bool) -> None:
    taken = sorted(names & _run_names(connection))
    if taken and not replace:
        raise SetupError(
            f"The database already has {len(taken)} of these runs: {quote(taken)}. Nothing was "
            "restored. Choose others with --run, or overwrite them with --replace."
        )
    for name in taken:
        connection.execute(tables.runs.delete().filter_by(name=name))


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
    with atomic_write(path) as copy:
        shutil.copyfile(draft, copy)


@contextmanager
def _upgraded_copy(path: Path) -> Iterator[Database]:
    """The backup at this release's schema. The file itself is only read."""
    remedy = "Name a whole file that `gainkeeper backup` wrote."
    # Only a service's own database, with its write-ahead log, needs locks to be read.
    access = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    uri = f"{path.resolve().as_uri()}?{access}"
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        try:
            with closing(sqlite3.connect(uri, uri=True)) as backup:
                backup.execute("VACUUM INTO ?", [str(copy)])
        except sqlite3.Error as failure:
            raise SetupError(f"Cannot read {path}: {failure}. {remedy}") from None
        with _opened(Address.of_file(copy)) as database:
            with database.reading() as connection:
                if schema_revision(connection, Address.of_file(path)) is None:
                    raise SetupError(f"{path} is not a Gainkeeper database. {remedy}")
            migrate(database)
            yield database
