"""Processes for heavy work, so that reports never wait for the interpreter's lock.

One rule says what is heavy: a large body is, and a small one is parsed and then asked for its cost.
A worker imports this module, and so neither the store nor the web framework.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from math import inf
from threading import Thread
from typing import Any, Generic, NamedTuple, ParamSpec, Protocol, TypeVar

from gainkeeper.errors import unavailable
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import ResponseModel

P = ParamSpec("P")
R = TypeVar("R")


_NICENESS = 5


class Costed(Protocol):
    def cost(self) -> float: ...


Q = TypeVar("Q", bound=Costed)


class Job(NamedTuple, Generic[R]):
    work: Callable[..., R]
    cost: float = 0

    @property
    def is_heavy(self) -> bool:
        return self.cost > limits.LIGHT_COST


def job_for(function: Callable[..., R], parse: Callable[[bytes], Q], body: bytes) -> Job[R]:
    """The job calls `function` with the parsed body, and then with its own arguments."""
    if len(body) > limits.SMALL_BODY_BYTES:
        return Job(partial(_parse_and_call, function, parse, body), inf)
    request = parse(body)
    return Job(partial(function, request), request.cost())


def _parse_and_call(
    function: Callable[..., R], parse: Callable[[bytes], Q], body: bytes, *args: Any
) -> R:
    return function(parse(body), *args)


def encoded(work: Callable[[], ResponseModel]) -> bytes:
    return work().encode()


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

    def _submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        try:
            return self._pool.submit(function, *args, **kwargs)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(function, *args, **kwargs)

    async def run(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        with self._jobs:
            return await _result(self._submit(function, *args, **kwargs))

    async def run_long(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work that can take many seconds, and that no live sampler waits for."""
        with self._long_jobs:
            async with self._long_turns:
                return await _result(self._submit(function, *args, **kwargs))

    def count_jobs(self) -> int:
        return self._jobs.taken + self._long_jobs.taken

    def close(self) -> None:
        """Whatever still runs has no caller left, and workers hold no state."""
        for process in multiprocessing.active_children():
            process.kill()
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            self._processes, multiprocessing.get_context("spawn"), _set_up_worker
        )


def _set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the service's to handle.
    os.nice(_NICENESS)
    gc.set_threshold(200_000)  # A large body is a great many lists, none of them garbage.
    Thread(target=_end_with_the_service, daemon=True).start()


def _end_with_the_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(0)


class _Places:
    """Places in a queue. A job that finds none is refused rather than kept waiting."""

    def __init__(self, count: int) -> None:
        self._count, self.taken = count, 0

    def __enter__(self) -> None:
        if self.taken == self._count:
            message = "Too many computations are waiting. Send the same request again shortly."
            raise unavailable("overloaded", message)
        self.taken += 1

    def __exit__(self, *_failure: object) -> None:
        self.taken -= 1


async def _result(job: Future[R]) -> R:
    try:
        return await asyncio.wrap_future(job)
    except (BrokenProcessPool, MemoryError):
        message = "A worker process ended, perhaps for lack of memory. Send the request again."
        raise unavailable("worker_lost", message) from None
