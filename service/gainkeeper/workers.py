"""Processes for heavy work, so that reports never wait for the interpreter's lock.

One rule says what is heavy: a large body is, and a small one is parsed and then asked for its cost.
The pool is AnyIO's. It gives each process pipes of its own, so one that dies in the middle of a
message cannot hang the others, as it does in pools that share a queue.
"""

import gc
import os
import signal
import time
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from math import inf
from threading import Thread
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import anyio
from anyio import to_process

from gainkeeper.errors import unavailable
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import ResponseModel

R = TypeVar("R")

_NICENESS = 10
# AnyIO raises the second for a process that dies while it starts.
_LOSSES = anyio.BrokenWorkerProcess, ProcessLookupError, MemoryError


class Costed(Protocol):
    def cost(self) -> float: ...


Q = TypeVar("Q", bound=Costed)


class Job(NamedTuple, Generic[R]):
    work: Callable[..., R]
    cost: float = 0
    request: Any = None
    """The parsed body, unless that is left to a worker."""

    @property
    def is_heavy(self) -> bool:
        return self.cost > limits.LIGHT_COST


def job_for(function: Callable[..., R], parse: Callable[[bytes], Q], body: bytes) -> Job[R]:
    """The job calls `function` with the parsed body, and then with its own arguments."""
    if len(body) > limits.SMALL_BODY_BYTES:
        return Job(partial(_parse_and_call, function, parse, body), inf)
    request = parse(body)
    return Job(partial(function, request), request.cost(), request)


def _parse_and_call(
    function: Callable[..., R], parse: Callable[[bytes], Q], body: bytes, *args: Any
) -> R:
    return function(parse(body), *args)


def encoded(work: Callable[[], ResponseModel]) -> bytes:
    return work().encode()


class Workers:
    """Processes start when first needed, and end with the event loop. Jobs must be picklable.

    Samplers may use every process. Long computations and reads each have a share, and together
    leave one free.
    """

    def __init__(self, long_at_once: int) -> None:
        self._processes = anyio.CapacityLimiter(long_at_once + 2)
        self._samplers = _Queue(limits.WORKER_JOBS, long_at_once + 2)
        self._reads = _Queue(limits.WORKER_JOBS, 1)
        self._long = _Queue(limits.LONG_JOBS_PER_WORKER * long_at_once, long_at_once)

    async def run(self, function: Callable[..., R], *args: Any) -> R:
        """For work that a live sampler waits for."""
        async with self._samplers.turn():
            return await self._call(partial(function, *args), finish=True)

    async def run_read(self, function: Callable[..., R], *args: Any) -> R:
        """For people who look at a run."""
        async with self._reads.turn():
            return await self._call(partial(function, *args), finish=True)

    async def run_long(self, function: Callable[..., R], *args: Any) -> R:
        """For work that can take many seconds. Cancelling it ends its process."""
        async with self._long.turn():
            return await self._call(partial(function, *args), finish=False)

    def count_jobs(self) -> int:
        return self._samplers.jobs + self._reads.jobs + self._long.jobs

    async def _call(self, work: Callable[[], R], *, finish: bool) -> R:
        """A short job is left to `finish` when cancelled, as a new process would cost more."""
        async with self._processes:
            with (
                suppress(*_LOSSES),
                anyio.move_on_after(limits.WORKER_SECONDS, shield=finish),
            ):
                unlimited = anyio.CapacityLimiter(1)  # The default one goes by the processors.
                return await to_process.run_sync(
                    _work, work, os.getpid(), cancellable=True, limiter=unlimited
                )
        message = "A worker process ended, perhaps for lack of memory. Send the request again."
        raise unavailable("worker_lost", message)


class _Queue:
    """A job that finds no place is refused rather than kept waiting."""

    def __init__(self, places: int, at_once: int) -> None:
        self.jobs = 0
        self._places = places
        self._running = anyio.CapacityLimiter(at_once)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self.jobs == self._places:
            message = "Too many computations are waiting. Send the same request again shortly."
            raise unavailable("overloaded", message)
        self.jobs += 1
        try:
            async with self._running:
                yield
        finally:
            self.jobs -= 1


def _work(work: Callable[[], R], service: int) -> R:
    _set_up_worker(service)
    try:
        return work()
    except Exception as failure:
        failure.add_note(traceback.format_exc())  # A traceback does not survive pickling.
        raise


@cache
def _set_up_worker(service: int) -> None:
    # A terminal or a scheduler signals the whole group, and the service still has to drain.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    os.nice(_NICENESS)
    gc.set_threshold(200_000)  # A large body is a great many lists, none of them garbage.
    Thread(target=_end_with, args=(service,), daemon=True).start()


def _end_with(service: int) -> None:
    while os.getppid() == service:
        time.sleep(1)
    os._exit(0)
