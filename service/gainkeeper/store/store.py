"""The store as the use cases see it."""

import asyncio
import pickle
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

from sqlalchemy import URL

from gainkeeper.runs.state import Change, Needs, Outcome, PartKey, Run, cost_of_showing
from gainkeeper.schemas.runs import RunPage
from gainkeeper.store.cache import RunCache
from gainkeeper.store.database import Database
from gainkeeper.store.migrate import migrate
from gainkeeper.store.pages import PageQuery, read_page
from gainkeeper.store.read import read_cost, read_last_revision
from gainkeeper.store.reader import Reading, ask, ask_from_worker
from gainkeeper.store.write import UnitOfWork
from gainkeeper.store.writer import Writer

T = TypeVar("T")


class Store:
    def __init__(self, url: URL) -> None:
        self._url = url
        self._database = Database(url)
        migrate(self._database)
        self._recent = RunCache()
        self._writer = Writer(self._database, self._recent)

    def close(self) -> None:
        self._writer.close()
        self._database.engine.dispose()

    def write(self, name: str, change: Change, needs: Needs = None) -> Awaitable[Outcome]:
        """Apply a light change to the locked run. The outcome comes after the commit."""
        return self._writer.submit(name, lambda work: work.apply(name, change, needs))

    async def add_history(self, run: Run, slices: Iterable[bytes]) -> None:
        """One slice per transaction, so that other runs' reports get in between."""
        for points in map(pickle.loads, slices):
            await self._writer.submit(
                run.name, partial(UnitOfWork.add_points, run=run, points=points)
            )

    async def cut_history(self, run: Run, slices: Iterable[Mapping[PartKey, range]]) -> None:
        for cuts in slices:
            await self._writer.submit(run.name, partial(UnitOfWork.cut_ahead, basis=run, cuts=cuts))

    async def delete(self, name: str, identity: str | None) -> None:
        """The run is not loaded, so a damaged one can be deleted."""
        while not await self._writer.submit(name, lambda work: work.delete_some(name, identity)):
            pass

    def last_seen(self, name: str, needs: Needs = None) -> Run | None:
        """The run as this process last saw it, without asking the database. It may be stale."""
        entry = self._recent.last_seen(name)
        return entry.run if entry and entry.covers(needs) else None

    async def read(self, name: str, needs: Needs = None) -> Run | None:
        return await self.ask(lambda reading: reading.run(name, needs))

    async def cost(self, name: str) -> float:
        """That of showing the whole run, found without loading it."""
        if run := self.last_seen(name):
            return cost_of_showing(run.state)
        return await self.ask(lambda reading: read_cost(reading.connection, name))

    async def last_revision(self, name: str) -> int:
        return await self.ask(lambda reading: read_last_revision(reading.connection, name))

    async def page(self, query: PageQuery) -> RunPage:
        return await self.ask(lambda reading: read_page(query, reading.connection))

    async def ask(self, query: Callable[[Reading], T]) -> T:
        return await asyncio.to_thread(ask, self._database, self._recent, query)

    def for_worker(self, query: Callable[[Reading], T]) -> Callable[[], T]:
        """The query as a job that reads the database by itself."""
        return partial(ask_from_worker, self._url, query)
