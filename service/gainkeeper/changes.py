"""Getting a change committed.

A light change runs in the writer's transaction. A heavy one runs in a worker on the run as last
seen, and is committed only if the run has not changed since.
"""

import asyncio
from contextlib import suppress
from functools import partial
from time import monotonic
from weakref import WeakValueDictionary

from gainkeeper.errors import RefusalError, unavailable
from gainkeeper.runs import attempts
from gainkeeper.runs.attempts import ReservedError, StaleError
from gainkeeper.runs.state import Change, Needs, Outcome, Run
from gainkeeper.store.store import Store
from gainkeeper.workers import Job, Workers

_RESERVED_ATTEMPTS = 4
_PAUSE_SECONDS = 0.03


class Changes:
    def __init__(self, store: Store, workers: Workers) -> None:
        self._store = store
        self._workers = workers
        self._heavy: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def commit(self, name: str, job: Job[Outcome], needs: Needs = None) -> Outcome:
        if job.is_heavy:
            async with self._heavy.setdefault(name, asyncio.Lock()):
                return await self._commit_heavy(name, job.work, needs)
        if (lock := self._heavy.get(name)) is not None:
            async with lock:  # Going ahead would only make the heavy change start over.
                pass
        return await self._write_in_turn(name, job.work, needs)

    async def _write_in_turn(self, name: str, change: Change, needs: Needs) -> Outcome:
        while True:
            try:
                return await self._store.write(
                    name, partial(attempts.unless_reserved, change), needs
                )
            except ReservedError:
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _commit_heavy(self, name: str, change: Change, needs: Needs) -> Outcome:
        started = monotonic()
        run = self._store.last_seen(name, needs) or await self._store.read(name, needs)
        if not attempts.is_reserved(run):
            with suppress(StaleError):
                return await self._attempt(name, change, needs, run)

        for _ in range(_RESERVED_ATTEMPTS):
            # If this replica dies, the others wait about as long as the work would have taken.
            seconds = min(2 + 3 * (monotonic() - started), attempts.LONGEST_RESERVATION_SECONDS)
            run = (await self._write_in_turn(name, partial(attempts.reserve, seconds), needs)).run
            try:
                with suppress(StaleError):
                    return await self._attempt(name, change, needs, run)
            finally:
                with suppress(RefusalError):  # In an outage the reservation just runs out.
                    await self._store.write(name, partial(attempts.release, run), ())
        message = "Other replicas keep changing this run. Send the same request again shortly."
        raise unavailable("run_busy", message)

    async def _attempt(self, name: str, change: Change, needs: Needs, run: Run | None) -> Outcome:
        result = await self._workers.run(attempts.attempt, change, attempts.narrowed(run, needs))
        if run:
            await self._store.cut_history(run, result.cuts)
        outcome = await self._store.write(name, partial(attempts.accept, run, result), needs)
        if outcome.run:
            with suppress(RefusalError):  # The change is committed, and must not look failed.
                await self._store.add_history(outcome.run, result.history)
        return outcome
