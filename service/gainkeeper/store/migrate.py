"""Bringing a database up to this release's schema."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, select, table
from sqlalchemy.exc import DBAPIError

from gainkeeper.errors import RefusalError, SetupError
from gainkeeper.store import tables
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and at the top of a checkout.
_MIGRATIONS = next(
    p / "migrations" for p in (_PACKAGE, _PACKAGE.parents[1]) if (p / "migrations").is_dir()
)
_REVISIONS = sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
_VERSION_TABLE = table("alembic_version", column("version_num"))
_MIGRATION_LOCK = int.from_bytes(b"gainkeep")


def migrate(database: Database, revision: str = _REVISIONS[-1]) -> None:
    """Services that start together take turns, and all but the first find nothing to do."""
    address = Address(database.engine.url)
    with explaining_failures(address), database.writing() as connection:
        if not database.is_sqlite:
            _require_utf8(connection, address)
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if (before := schema_revision(connection, address)) == revision:
            return
        _upgrade(connection, revision)
    logger.info("Migrated the database", extra={"from": before, "to": revision})


def _upgrade(connection: Connection, revision: str) -> None:
    from alembic import command, config  # Most starts are spared its 0.2 s and 11 MB.

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, revision)


def schema_revision(connection: Connection, address: Address) -> str | None:
    """None for an empty database. One that this release does not understand is refused."""
    present = set(inspect(connection).get_table_names())
    is_versioned = _VERSION_TABLE.name in present
    revision: str | None = connection.scalar(select(_VERSION_TABLE)) if is_versioned else None
    if revision in _REVISIONS:
        return revision
    if revision is not None and {tables.runs.name, tables.operators.name} <= present:
        raise SetupError(
            f"The database {address} has schema {revision}, from a newer Gainkeeper; this one "
            f"knows up to {_REVISIONS[-1]}. Upgrade Gainkeeper, or restore an older backup into an "
            "empty database."
        )
    if revision is not None or present & tables.metadata.tables.keys():
        raise SetupError(
            f"The database {address} holds another program's tables. Give Gainkeeper its own."
        )
    return None


def _require_utf8(connection: Connection, address: Address) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding != "UTF8":
        raise SetupError(
            f"The database {address} is encoded in {encoding}, which cannot hold every name. "
            "Make one with `createdb --encoding=UTF8 --template=template0`."
        )


@contextmanager
def explaining_failures(address: Address) -> Iterator[None]:
    """Tell the administrator what the database said, which callers over HTTP are never told."""
    try:
        yield
    except (RefusalError, DBAPIError) as failure:
        cause = failure.__cause__ if isinstance(failure, RefusalError) else failure
        reason = str(getattr(cause, "orig", cause)).partition("\n")[0]
        remedy = (
            "Check that the file is Gainkeeper's, on a local disk with room, and writable."
            if address.file
            else "Check that PostgreSQL is running, and that the URL's user owns the database."
        )
        raise SetupError(f"Cannot use the database {address}: {reason}. {remedy}") from None
