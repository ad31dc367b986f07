"""The use cases: parse, compute, commit."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from math import inf

from gainkeeper import reads
from gainkeeper.changes import Changes
from gainkeeper.operators.replay import load_loops
from gainkeeper.runs import chains, lifecycle, replays, reports, snapshots
from gainkeeper.runs.config import parse_config
from gainkeeper.runs.history import TraceQuery
from gainkeeper.runs.identity import Birth, Expected, if_expected
from gainkeeper.runs.resume import Pilot
from gainkeeper.runs.state import Outcome, Run, require_run
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import ResponseModel
from gainkeeper.schemas.runs import Freeze, Mode, OnChange, Restart, Restore, Snapshot
from gainkeeper.store.store import Store
from gainkeeper.validation import parser_of
from gainkeeper.workers import Job, Q, Workers, encoded, job_for

_parse_restore = parser_of(Restore, limits.SNAPSHOT_ALLOWANCE)
_parse_snapshot = parser_of(Snapshot, limits.SNAPSHOT_ALLOWANCE)

_SNAPSHOT_SHARE = 0.1
"""Writing out the state costs this share of making a view of it."""


class Keeper:
    """Bodies and responses are JSON bytes, so that a worker can do both conversions."""

    def __init__(self, store: Store, workers: Workers) -> None:
        self.store = store
        self.workers = workers
        self._changes = Changes(store, workers)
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

    async def open_chain(self, expected: Expected, chain: str) -> Outcome:
        change = partial(chains.open_chain, expected.name, chain, secrets.token_hex(16))
        return await self._change_if(expected, Job(change))

    async def close_chain(self, name: str, chain: str, writer: str | None) -> None:
        change = partial(chains.close_chain, name, chain, writer)
        await self._changes.commit(name, Job(change), needs=())

    async def report(self, name: str, body: bytes) -> Outcome:
        job = job_for(partial(reports.apply_report, name), reports.parse_report, body)
        needs = job.request and job.request.needs()
        if not job.is_heavy and (run := self.store.last_seen(name, needs)):
            job = job._replace(cost=job.cost + job.request.cost_of_response(run.state))
        return await self._changes.commit(name, job, needs)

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
        return await self._read(Job(partial(reads.view, name), await self.store.cost(name)))

    async def snapshot(self, expected: Expected) -> bytes:
        """It is part of a sampler's checkpoint, and so does not queue with other reads."""
        cost = _SNAPSHOT_SHARE * await self.store.cost(expected.name)
        job = Job(partial(reads.snapshot, expected), cost)
        if job.is_heavy:
            return await self.workers.run(self.store.for_worker(job.work))
        return await self.store.ask(job.work)

    async def history(self, name: str, asked: TraceQuery) -> bytes:
        cost = reads.cost_of_traces(self.store.last_seen(name), asked)
        return await self._read(Job(partial(reads.traces, name, asked), cost))

    async def diagnostics(self, name: str) -> bytes:
        return await self._read(Job(partial(reads.diagnostics, name), inf))

    async def _read(self, job: Job[bytes]) -> bytes:
        if job.is_heavy:
            return await self.workers.run_read(self.store.for_worker(job.work))
        return await self.store.ask(job.work)

    async def _birth(self, name: str) -> Birth:
        return Birth(name, secrets.token_hex(16), await self.store.last_revision(name) + 1)

    async def _change_if(self, expected: Expected, job: Job[Outcome]) -> Outcome:
        work = partial(if_expected, expected, job.work)
        return await self._change_and_show(expected.name, job._replace(work=work))

    async def _change_and_show(self, name: str, job: Job[Outcome]) -> Outcome:
        """The response shows the whole run, which adds to the cost."""
        cost = job.cost + await self.store.cost(name)
        return await self._changes.commit(name, job._replace(cost=cost))
