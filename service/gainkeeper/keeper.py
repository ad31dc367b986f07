"""The use cases: load, compute, commit.

Quick changes run in the writer's transaction. Long ones run in a worker on the run as last seen,
and are committed only if it has not changed since. After three misses the writer waits for them.
"""

import asyncio
import re
import secrets
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from gainkeeper.diagnostics.run import diagnose
from gainkeeper.estimators.base import estimated_numbers
from gainkeeper.operators.replay import load_loops
from gainkeeper.runs import chains, snapshots, views
from gainkeeper.runs import lifecycle as opening
from gainkeeper.runs import replays as replaying
from gainkeeper.runs import reports as reporting
from gainkeeper.runs import warmup as steering
from gainkeeper.runs.attempts import StaleError, accept, answer_body, answer_past, attempt
from gainkeeper.runs.history import history
from gainkeeper.runs.starts import Pilot
from gainkeeper.runs.state import Change, Outcome, Run, require_part, require_run
from gainkeeper.schemas.base import Answer, Model
from gainkeeper.schemas.runs import Mode, OnChange, RunPage, Section
from gainkeeper.store.store import Store
from gainkeeper.validation import parse
from gainkeeper.workers import Workers

M = TypeVar("M", bound=Model)

_QUICK_BYTES = 16_384
_QUICK_REPLAY_BYTES = 65_536
_QUICK_TRACE_BYTES = 100_000
_FEW_OPERATORS, _FEW_NUMBERS = 100, 10_000
_TRIES_OUTSIDE = 3


class Keeper:
    """Bodies come in and answers go out as JSON bytes, so that a worker can do both conversions."""

    def __init__(self, store: Store, workers: Workers) -> None:
        self.store = store
        self.workers = workers
        self._long_changes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._loading_loops = asyncio.Lock()
        self._has_replay_loops = False

    async def compute(
        self,
        function: Callable[[M], Answer],
        model: type[M],
        body: bytes,
        is_quick: Callable[[M], bool] = lambda _request: True,
    ) -> bytes:
        """Answer a stateless request: here if its body is short and it `is_quick`."""
        if len(body) <= _QUICK_BYTES and is_quick(request := parse(model, body)):
            return function(request).encode()
        return await self.workers.run(answer_body, function, model, body)

    async def compute_long(
        self, function: Callable[[M], Answer], model: type[M], body: bytes
    ) -> bytes:
        """The same for work that can take many seconds."""
        return await self.workers.run_long(answer_body, function, model, body)

    async def validate(self, body: bytes) -> bytes:
        if _is_quick_config(body):
            return opening.validate_body(body)
        return await self.workers.run(opening.validate_body, body)

    async def open_run(
        self, name: str, body: bytes, mode: Mode, on_change: OnChange, start_from: str | None
    ) -> Outcome:
        pilot = None if start_from is None else Pilot(start_from, await self.store.read(start_from))
        change = partial(opening.open_run, name, body, mode, on_change, pilot)
        return await self._change(name, change, quick=_is_quick_config(body))

    async def restore(self, name: str, body: bytes, on_change: OnChange) -> Outcome:
        change = partial(opening.restore, name, body, on_change)
        return await self._change(name, change, quick=_is_quick_config(body))

    async def delete_run(self, name: str) -> None:
        await self._change(name, partial(opening.delete_run, name))

    async def open_chain(self, name: str, chain: str) -> Outcome:
        writer = secrets.token_hex(16)
        return await self._change(name, partial(chains.open_chain, name, chain, writer))

    async def close_chain(self, name: str, chain: str, writer: str | None) -> None:
        await self._change(name, partial(chains.close_chain, name, chain, writer))

    async def report(self, name: str, body: bytes) -> Outcome:
        if len(body) <= _QUICK_BYTES:
            report, digest = reporting.read_report(body)
            if not (report.regressions or report.covariances):  # Their loops are compiled.
                change = partial(reporting.apply_report, name, report, digest)
                return await self._change(name, change)
        return await self._change(name, partial(reporting.apply_body, name, body), quick=False)

    async def replay(self, name: str, body: bytes) -> Outcome:
        quick = len(body) <= _QUICK_REPLAY_BYTES and _is_small(await self._recent(name))
        if quick:
            await self._load_replay_loops()
        return await self._change(name, partial(replaying.apply_body, name, body), quick=quick)

    async def put_snapshot(self, name: str, body: bytes, expected_revision: int | None) -> Outcome:
        change = partial(snapshots.put_snapshot, name, body, expected_revision)
        return await self._change(name, change, quick=len(body) <= _QUICK_BYTES)

    async def freeze(self, name: str, body: bytes) -> Outcome:
        change = partial(steering.freeze, name, body)
        return await self._change(name, change, quick=len(body) <= _QUICK_BYTES)

    async def restart(self, name: str, body: bytes) -> Outcome:
        change = partial(steering.restart, name, body)
        return await self._change(name, change, quick=len(body) <= _QUICK_BYTES)

    async def run(self, name: str) -> Run:
        return require_run(await self.store.read(name), name)

    async def runs(self, after: str | None, limit: int, contains: str | None = None) -> RunPage:
        return await self.store.page(after, limit, contains)

    async def view(self, name: str) -> bytes:
        return views.view(await self.run(name)).encode()

    async def snapshot(self, name: str) -> bytes:
        return (await self.run(name)).state.model_dump_json().encode()

    async def history(
        self, name: str, section: Section | None, key: str | None, most_points: int
    ) -> bytes:
        past = await self.store.past(name, section, key)
        if key is not None and not past.traces:
            require_part(past.run.state, section or "operators", key, "id")
        thinned = partial(history, most_points=most_points)
        if sum(map(len, past.traces.values())) <= _QUICK_TRACE_BYTES:
            return answer_past(thinned, past)
        return await self.workers.run(answer_past, thinned, past)

    async def diagnostics(self, name: str) -> bytes:
        return await self.workers.run(answer_past, diagnose, await self.store.past(name, late=True))

    async def _recent(self, name: str) -> Run | None:
        return self.store.last_seen(name) or await self.store.read(name)

    async def _load_replay_loops(self) -> None:
        """It takes 100 MB and up to a few seconds, so it waits for need and spares the writer."""
        async with self._loading_loops:
            if not self._has_replay_loops:
                await asyncio.to_thread(load_loops)
                self._has_replay_loops = True

    async def _change(self, name: str, change: Change, *, quick: bool = True) -> Outcome:
        lock = self._long_changes.get(name)
        if quick:
            if lock is not None:
                async with lock:  # Going ahead would only make the long change start over.
                    pass
            return await self.store.write(name, change)

        async with self._long_changes.setdefault(name, asyncio.Lock()):
            run = await self._recent(name)
            for _ in range(_TRIES_OUTSIDE):
                result = await self.workers.run(attempt, change, run)
                try:
                    return await self.store.write(name, partial(accept, run, result))
                except StaleError:
                    run = await self.store.read(name)
            # Other replicas keep changing the run. Holding its lock is the only way through.
            return await self.store.write(name, lambda r: self.workers.submit(change, r).result())


def _is_small(run: Run | None) -> bool:
    """A replay is answered with the whole run."""
    if run is None:
        return True
    state = run.state
    return len(state.operators) <= _FEW_OPERATORS and estimated_numbers(state) <= _FEW_NUMBERS


def _is_quick_config(body: bytes) -> bool:
    """In these two sections, a `dimension` of a few characters asks for a whole matrix."""
    return len(body) <= _QUICK_BYTES and not re.search(rb'"(regressions|covariances)"', body)
