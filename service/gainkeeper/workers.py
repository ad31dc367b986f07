"""Processes for long computations, so that reports never wait for the interpreter's lock."""

import asyncio
import multiprocessing
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import ParamSpec, TypeVar

from gainkeeper.api import metrics
from gainkeeper.runs.attempts import set_up_worker
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import RefusalError, error

P = ParamSpec("P")
R = TypeVar("R")


class Workers:
    """Processes start when first needed. Functions and arguments must be picklable.

    There is one process more than long computations may take, so that a live sampler's work never
    waits behind a simulation.
    """

    def __init__(self, long_at_once: int) -> None:
        self._processes = long_at_once + 1
        self._pool = self._new_pool()
        self._long_turns = asyncio.Semaphore(long_at_once)
        self._long_jobs = _Places(limits.LONG_JOBS_PER_WORKER * long_at_once)
        self._jobs = _Places(limits.WORKER_JOBS)

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        try:
            return self._pool.submit(function, *args, **kwargs)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(function, *args, **kwargs)

    async def run(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        with self._jobs:
            return await _result(self.submit(function, *args, **kwargs))

    async def run_long(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work that can take many seconds, and that no live sampler waits for."""
        with self._long_jobs:
            async with self._long_turns:
                return await _result(self.submit(function, *args, **kwargs))

    def close(self) -> None:
        """Whatever still runs has no caller left, and workers hold no state."""
        for process in multiprocessing.active_children():
            process.kill()
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            self._processes, multiprocessing.get_context("spawn"), set_up_worker
        )


class _Places:
    """Places in a queue. A job that finds none is refused rather than kept waiting."""

    def __init__(self, count: int) -> None:
        self._free = count

    def __enter__(self) -> None:
        if not self._free:
            message = "Too many computations are waiting. Send the same request again shortly."
            raise RefusalError(503, error("overloaded", "", message))
        self._free -= 1
        metrics.worker_jobs.inc()

    def __exit__(self, *_failure: object) -> None:
        self._free += 1
        metrics.worker_jobs.dec()


async def _result(job: Future[R]) -> R:
    try:
        return await asyncio.wrap_future(job)
    except (BrokenProcessPool, MemoryError):
        message = "A worker process ended, perhaps for lack of memory. Send the request again."
        raise RefusalError(503, error("worker_lost", "", message)) from None
