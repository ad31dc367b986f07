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

from gainkeeper.errors import unavailable
from gainkeeper.store import prepared

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 10
_BEGIN_IMMEDIATE = text("BEGIN IMMEDIATE")
_READ_ONLY = "25006"  # PostgreSQL's answer on a standby, as during a failover.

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


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        arguments = _SQLITE if self.is_sqlite else _POSTGRESQL
        self.engine = create_engine(
            url, connect_args=arguments, hide_parameters=True, pool_pre_ping=not self.is_sqlite
        )
        event.listen(self.engine, "connect", _set_up_sqlite if self.is_sqlite else _set_up_postgres)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Commits at the end of the block."""
        with _refusing_outages(), self.engine.begin() as connection:
            if self.is_sqlite:  # On PostgreSQL, writers lock the rows that they need.
                prepared.execute(connection, _BEGIN_IMMEDIATE, [{}])
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees all tables as they were at one moment."""
        with _refusing_outages(), self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON"
            )
            return
        except sqlite3.OperationalError as failure:
            # When two processes turn a new file to WAL at once, SQLite does not wait by itself.
            if failure.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _set_up_postgres(connection: Any, _record: object) -> None:
    """Whatever the server's defaults, commits are durable and a frozen replica loses its locks."""
    connection.execute(
        f"SET lock_timeout = '{_WAIT_SECONDS}s';"
        "SET idle_in_transaction_session_timeout = '60s';"
        "SET extra_float_digits = 3;"
        "SELECT set_config('synchronous_commit', 'on', false)"
        " WHERE current_setting('synchronous_commit') = 'off'"
    )
    connection.commit()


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
