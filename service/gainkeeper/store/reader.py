"""Reading runs outside the writer: in a thread of the service, or in a worker."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from sqlalchemy import URL, Connection

from gainkeeper.runs.state import Needs, Run
from gainkeeper.store.cache import RunCache
from gainkeeper.store.database import Database
from gainkeeper.store.read import read_run, read_stamps

T = TypeVar("T")


class Reading:
    """The database as it was at one moment."""

    def __init__(self, connection: Connection, recent: RunCache) -> None:
        self.connection = connection
        self._recent = recent

    def run(self, name: str, needs: Needs = None) -> Run | None:
        if (stamp := read_stamps(self.connection, [name], lock=False).get(name)) is None:
            return None
        known = self._recent.last_seen(name)
        if (entry := read_run(self.connection, name, stamp, needs, known)) is not known:
            self._recent.keep(entry)
        return entry.run


def ask(database: Database, recent: RunCache, query: Callable[[Reading], T]) -> T:
    with database.reading() as connection:
        return query(Reading(connection, recent))


def ask_from_worker(url: URL, query: Callable[[Reading], T]) -> T:
    return ask(*_opened(url), query)


@cache
def _opened(url: URL) -> tuple[Database, RunCache]:
    return Database(url), RunCache()
