"""The one thread that writes. Changes that arrive during a commit share the next one.

Each job is a request in progress, and so the limit on those bounds the queue.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from gainkeeper.errors import RefusalError
from gainkeeper.store.cache import RunCache
from gainkeeper.store.database import Database
from gainkeeper.store.write import UnitOfWork

_LARGEST_GROUP = 256

T = TypeVar("T")


class _Job(NamedTuple):
    name: str
    act: Callable[[UnitOfWork], Any]
    done: asyncio.Future[Any]


class Writer:
    def __init__(self, database: Database, cache: RunCache) -> None:
        self._database = database
        self._cache = cache
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = Thread(target=self._work, name="writer", daemon=True)
        self._thread.start()

    def submit(self, name: str, act: Callable[[UnitOfWork], T | Exception]) -> asyncio.Future[T]:
        """`act` is called with the run locked. The future is resolved after the commit."""
        job = _Job(name, act, asyncio.get_running_loop().create_future())
        self._jobs.put(job)
        return job.done

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            with suppress(Empty):
                while len(waiting) < _LARGEST_GROUP:
                    waiting.append(self._jobs.get_nowait())
            if group := [job for job in waiting if job is not None]:
                results = self._commit(group)
                with suppress(RuntimeError):  # The loop has closed: the drain ran out of time.
                    group[0].done.get_loop().call_soon_threadsafe(_deliver, group, results)
            if len(group) < len(waiting):
                return

    def _commit(self, group: list[_Job], *, retry: bool = True) -> list[Any]:
        try:
            return self._transact(group)
        except RefusalError as outage:
            # The commit may have gone through, so only the client may retry.
            return [outage] * len(group)
        except Exception as failure:
            # The database refused a row and rolled back, as when two replicas create one run.
            # Alone, each job sees the winner's rows or fails without its neighbours.
            if retry:
                return [self._commit([job], retry=False)[0] for job in group]
            return [failure]

    def _transact(self, group: list[_Job]) -> list[Any]:
        with self._database.writing() as connection:
            work = UnitOfWork(connection, self._cache, {job.name for job in group})
            results = [job.act(work) for job in group]
            work.flush()
        for entry in work.stored.values():
            self._cache.keep(entry)
        return results


def _deliver(group: list[_Job], results: list[Any]) -> None:
    for job, result in zip(group, results, strict=True):
        if job.done.cancelled():
            continue
        if isinstance(result, Exception):
            job.done.set_exception(result)
        else:
            job.done.set_result(result)
