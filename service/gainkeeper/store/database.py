"""The connection to SQLite or PostgreSQL, and its two kinds of transaction."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.pool import ConnectionPoolEntry

from gainkeeper.errors import unavailable
from gainkeeper.store import prepared

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 10
_BEGIN_IMMEDIATE = text("BEGIN IMMEDIATE")
_READ_ONLY = "25006"  # PostgreSQL's code on a standby, as during a failover.

# The driver's own transactions start too late to keep out other writers.
_SQLITE = {"isolation_level": None, "timeout": _WAIT_SECONDS}
# A server that vanishes without closing its connections is given up after half a minute.
_POSTGRESQL = {
    "connect_timeout": _WAIT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "client_encoding": "utf8",
}
# Whatever the server's defaults, commits are durable and a frozen replica loses its locks.
_POSTGRESQL_SETTINGS = f"""
    SELECT set_config('lock_timeout', '{_WAIT_SECONDS}s', %(local)s),
        set_config('idle_in_transaction_session_timeout', '60s', %(local)s),
        set_config('extra_float_digits', '3', %(local)s),
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', %(local)s) END
"""


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"connect_args": _SQLITE}
        if not self.is_sqlite:
            # A writer that has waited for a row's lock must see what its holder committed.
            options = {"connect_args": _POSTGRESQL, "isolation_level": "READ COMMITTED"}
        self.engine = create_engine(
            url, hide_parameters=True, pool_pre_ping=not self.is_sqlite, **options
        )
        event.listen(self.engine, "connect", _set_up_sqlite if self.is_sqlite else _set_up_postgres)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Commits at the end of the block."""
        with _refusing_outages(), self.engine.begin() as connection:
            if self.is_sqlite:  # On PostgreSQL, writers lock the rows that they need.
                prepared.execute(connection, _BEGIN_IMMEDIATE, [{}])
            else:
                _set_up_if_pooled(connection)
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees all tables as they were at one moment."""
        with _refusing_outages(), self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            _set_up_if_pooled(connection)
            yield connection


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
                "PRAGMA fullfsync=ON"  # On macOS a plain fsync leaves data in the drive's cache.
            )
            return
        except sqlite3.OperationalError as failure:
            # When two processes turn a new file to WAL at once, SQLite does not wait by itself.
            if failure.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _set_up_postgres(connection: Any, record: ConnectionPoolEntry) -> None:
    """A pooler such as PgBouncer makes up a process id, and may change sessions at any commit."""
    (process,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    record.info["pooled"] = process != connection.info.backend_pid
    if record.info["pooled"]:
        connection.prepare_threshold = None
    else:
        connection.execute(_POSTGRESQL_SETTINGS, {"local": False})
    connection.commit()


def _set_up_if_pooled(connection: Connection) -> None:
    if connection.info.get("pooled"):
        connection.exec_driver_sql(_POSTGRESQL_SETTINGS, {"local": True})


@contextmanager
def _refusing_outages() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, PoolTimeoutError) as failure:
        cause = getattr(failure, "orig", failure)
        is_outage = isinstance(failure, OperationalError | InterfaceError | PoolTimeoutError)
        if not is_outage and getattr(cause, "sqlstate", None) != _READ_ONLY:
            raise
        logger.error("The database failed", extra={"reason": str(cause)})
        message = "The database is down, full or busy. Send the same request again shortly."
        raise unavailable("database_unavailable", message) from failure
