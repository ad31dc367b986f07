"""Processes for long computations, so that reports never wait for the interpreter's lock."""

import asyncio
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from threading import Thread
from typing import ParamSpec, TypeVar

from gainkeeper.schemas.findings import RefusalError, error

P = ParamSpec("P")
R = TypeVar("R")


class Workers:
    """Processes start when first needed. Functions and arguments must be picklable."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool = self._new_pool()

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        try:
            return self._pool.submit(function, *args, **kwargs)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(function, *args, **kwargs)

    async def run(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return await asyncio.wrap_future(self.submit(function, *args, **kwargs))
        except BrokenProcessPool:
            message = "A worker process ended, perhaps for lack of memory. Send the request again."
            raise RefusalError(503, error("worker_lost", "", message)) from None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _prepare)


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the service's to handle.
    Thread(target=_end_with_the_service, daemon=True).start()


def _end_with_the_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(0)
