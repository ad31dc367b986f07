"""The connection to SQLite or PostgreSQL, and its two kinds of transaction."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection as SqliteConnection

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from gainkeeper.schemas.findings import RefusalError, error

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 10


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.engine: Engine
        if self.is_sqlite:
            # The driver's own transactions start too late to keep out other writers.
            arguments = {"isolation_level": None, "timeout": _WAIT_SECONDS}
            self.engine = create_engine(address, connect_args=arguments, hide_parameters=True)
            event.listen(self.engine, "connect", _make_durable)
        else:
            self.engine = create_engine(
                address.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": _WAIT_SECONDS},
                hide_parameters=True,
            )

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Commits at the end of the block."""
        with _refusing_outages(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees all tables as they were at one moment."""
        with _refusing_outages(), self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection


def _make_durable(connection: SqliteConnection, _record: object) -> None:
    connection.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON"
    )


@contextmanager
def _refusing_outages() -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError, PoolTimeoutError) as cause:
        logger.error("The database failed: %s", getattr(cause, "orig", cause))
        message = "The database is down, full or busy. Send the same request again shortly."
        raise RefusalError(503, error("database_unavailable", "", message)) from cause
