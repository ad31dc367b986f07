"""The use cases: parse, compute, commit.

A light change runs in the writer's transaction. A heavy one runs in a worker on the run as last
seen, and is committed only if the run has not changed since.
"""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from math import inf
from weakref import WeakValueDictionary

from gainkeeper.diagnostics.run import diagnose
from gainkeeper.errors import unavailable
from gainkeeper.operators.replay import load_loops
from gainkeeper.runs import chains, lifecycle, replays, reports, snapshots, views
from gainkeeper.runs.attempts import StaleError, accept, attempt
from gainkeeper.runs.config import parse_config
from gainkeeper.runs.history import history
from gainkeeper.runs.identity import Birth, Expected, if_expected, snapshot_of
from gainkeeper.runs.resume import Pilot
from gainkeeper.runs.state import Outcome, Run, require_part, require_run
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import ResponseModel
from gainkeeper.schemas.runs import Freeze, Mode, OnChange, Restart, Restore, Section, Snapshot
from gainkeeper.store.store import Store
from gainkeeper.validation import parser_of
from gainkeeper.workers import Job, Q, Workers, encoded, job_for

_parse_restore = parser_of(Restore, limits.SNAPSHOT_ALLOWANCE)
_parse_snapshot = parser_of(Snapshot, limits.SNAPSHOT_ALLOWANCE)

_ATTEMPTS = 8
_TRACE_BYTES_PER_NUMBER = 10


class Keeper:
    """Bodies and responses are JSON bytes, so that a worker can do both conversions."""

    def __init__(self, store: Store, workers: Workers) -> None:
        self.store = store
        self.workers = workers
        self._heavy_changes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._replay_loops: asyncio.Future[None] | None = None

    async def compute(
        self, function: Callable[[Q], ResponseModel], parse: Callable[[bytes], Q], body: bytes
    ) -> bytes:
        """A request that has no run, and that no sampler waits for."""
        job = job_for(function, parse, body)
        return await self.workers.run_long(encoded, job.work) if job.is_heavy else encoded(job.work)

    async def open_run(
        self, name: str, body: bytes, mode: Mode, on_change: OnChange, start_from: str | None
    ) -> Outcome:
        pilot = None if start_from is None else Pilot(start_from, await self.store.read(start_from))
        change = partial(lifecycle.open_run, await self._birth(name), mode, on_change, pilot)
        return await self._change_and_show(name, job_for(change, parse_config, body))

    async def restore(self, name: str, body: bytes, asked: lifecycle.Return) -> Outcome:
        change = partial(lifecycle.restore, await self._birth(name), asked)
        return await self._change_and_show(name, job_for(change, _parse_restore, body))

    async def delete_run(self, expected: Expected) -> None:
        change = partial(lifecycle.delete_run, expected.name)
        await self._change(expected.name, Job(partial(if_expected, expected, change)))

    async def open_chain(self, expected: Expected, chain: str) -> Outcome:
        change = partial(chains.open_chain, expected.name, chain, secrets.token_hex(16))
        return await self._change_if(expected, Job(change))

    async def close_chain(self, name: str, chain: str, writer: str | None) -> None:
        await self._change(name, Job(partial(chains.close_chain, name, chain, writer)))

    async def report(self, name: str, body: bytes) -> Outcome:
        change = partial(reports.apply_report, name)
        return await self._change(name, job_for(change, reports.parse_report, body))

    async def replay(self, name: str, body: bytes) -> Outcome:
        job = job_for(partial(replays.apply_replay, name), replays.parse_replay, body)
        if not job.is_heavy:  # Loading takes 100 MB and up to a few seconds: not under the lock.
            self._replay_loops = self._replay_loops or asyncio.create_task(
                asyncio.to_thread(load_loops)
            )
            await asyncio.shield(self._replay_loops)
        return await self._change_and_show(name, job)

    async def put_snapshot(self, name: str, body: bytes, asked: snapshots.Overwrite) -> Outcome:
        change = partial(snapshots.put_snapshot, await self._birth(name), asked)
        return await self._change_and_show(name, job_for(change, _parse_snapshot, body))

    async def freeze(self, expected: Expected, body: bytes) -> Outcome:
        change = partial(lifecycle.freeze, expected.name)
        return await self._change_if(expected, job_for(change, parser_of(Freeze), body))

    async def restart(self, expected: Expected, body: bytes) -> Outcome:
        change = partial(lifecycle.restart, expected.name)
        return await self._change_if(expected, job_for(change, parser_of(Restart), body))

    async def run(self, name: str) -> Run:
        return require_run(await self.store.read(name), name)

    async def view(self, name: str) -> bytes:
        run = await self.run(name)
        return await self._read(Job(partial(views.view, run), run.state.cost()))

    async def snapshot(self, expected: Expected) -> bytes:
        run = expected.check(await self.store.read(expected.name))
        return snapshot_of(run).model_dump_json().encode()

    async def history(
        self, name: str, section: Section | None, key: str | None, most_points: int
    ) -> bytes:
        stored = await self.store.history(name, section, key)
        if key is not None and not stored.traces:
            require_part(stored.run.state, section or "operators", key, ("id",))
        cost = sum(map(len, stored.traces.values())) / _TRACE_BYTES_PER_NUMBER
        return await self._read(Job(partial(history, stored, most_points), cost))

    async def diagnostics(self, name: str) -> bytes:
        stored = await self.store.history(name, late=True)
        return await self._read(Job(partial(diagnose, stored), inf))

    async def _read(self, job: Job[ResponseModel]) -> bytes:
        return await self.workers.run(encoded, job.work) if job.is_heavy else encoded(job.work)

    async def _recent(self, name: str) -> Run | None:
        return self.store.last_seen(name) or await self.store.read(name)

    async def _birth(self, name: str) -> Birth:
        return Birth(name, secrets.token_hex(16), await self.store.last_revision(name) + 1)

    async def _change_if(self, expected: Expected, job: Job[Outcome]) -> Outcome:
        work = partial(if_expected, expected, job.work)
        return await self._change_and_show(expected.name, job._replace(work=work))

    async def _change_and_show(self, name: str, job: Job[Outcome]) -> Outcome:
        """The response shows the whole run, which adds to the cost."""
        if run := await self._recent(name):
            job = job._replace(cost=job.cost + run.state.cost())
        return await self._change(name, job)

    async def _change(self, name: str, job: Job[Outcome]) -> Outcome:
        if not job.is_heavy:
            if (lock := self._heavy_changes.get(name)) is not None:
                async with lock:  # Going ahead would only make the heavy change start over.
                    pass
            return await self.store.write(name, job.work)

        async with self._heavy_changes.setdefault(name, asyncio.Lock()):
            run = await self._recent(name)
            for _ in range(_ATTEMPTS):
                result = await self.workers.run(attempt, job.work, run)
                try:
                    return await self.store.write(name, partial(accept, run, result))
                except StaleError:
                    run = await self.store.read(name)
        message = "Other replicas keep changing this run. Send the same request again shortly."
        raise unavailable("run_busy", message)
