"""The store as the use cases see it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from sqlalchemy import URL, Connection

from gainkeeper.runs.history import StoredHistory
from gainkeeper.runs.state import Change, Outcome, Run, require_run
from gainkeeper.schemas.runs import RunPage, Section
from gainkeeper.store.database import Database
from gainkeeper.store.history import read_history
from gainkeeper.store.migrate import migrate
from gainkeeper.store.read import RunCache, read_last_revision, read_page
from gainkeeper.store.writer import Writer

T = TypeVar("T")


class Store:
    def __init__(self, url: URL) -> None:
        self._database = Database(url)
        migrate(self._database)
        self._cache = RunCache()
        self._writer = Writer(self._database, self._cache)

    def close(self) -> None:
        self._writer.close()
        self._database.engine.dispose()

    def write(self, name: str, change: Change) -> Awaitable[Outcome]:
        """Apply a light change to the locked run. The outcome comes after the commit."""
        return self._writer.submit(name, change)

    def last_seen(self, name: str) -> Run | None:
        """The run as this process last saw it, without asking the database. It may be stale."""
        entry = self._cache.last_seen(name)
        return entry and entry.run

    async def read(self, name: str) -> Run | None:
        return await self._query(lambda connection: self._load(connection, name))

    async def last_revision(self, name: str) -> int:
        return await self._query(partial(read_last_revision, name))

    async def history(
        self,
        name: str,
        section: Section | None = None,
        key: str | None = None,
        *,
        late: bool = False,
    ) -> StoredHistory:
        def query(connection: Connection) -> StoredHistory:
            run = require_run(self._load(connection, name), name)
            return read_history(connection, run, section, key, late=late)

        return await self._query(query)

    async def page(self, after: str | None, limit: int, contains: str | None) -> RunPage:
        return await self._query(partial(read_page, after, limit, contains))

    def _load(self, connection: Connection, name: str) -> Run | None:
        return self._cache.load(connection, [name], lock=False).get(name)

    async def _query(self, query: Callable[[Connection], T]) -> T:
        def transact() -> T:
            with self._database.reading() as connection:
                return query(connection)

        return await asyncio.to_thread(transact)
