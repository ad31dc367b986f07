"""How a worker starts, what the keeper sends it, and how the writer takes its result.

A worker imports this module, and so neither the store nor the web framework.
"""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable
from threading import Thread
from typing import Any, TypeVar

from gainkeeper.runs.history import Past
from gainkeeper.runs.state import Change, Outcome, Run
from gainkeeper.schemas.base import Answer, Model
from gainkeeper.schemas.findings import RefusalError
from gainkeeper.schemas.runs import SECTIONS
from gainkeeper.validation import parse

M = TypeVar("M", bound=Model)

_NICENESS = 5


class StaleError(Exception):
    """The run changed while a worker computed on it."""


def set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the service's to handle.
    os.nice(_NICENESS)
    gc.set_threshold(200_000)  # A large body is a great many lists, none of them garbage.
    Thread(target=_end_with_the_service, daemon=True).start()


def _end_with_the_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(0)


def answer_body(function: Callable[[M], Answer], model: type[M], body: bytes) -> bytes:
    return function(parse(model, body)).encode()


def answer_past(function: Callable[[Past], Answer], past: Past) -> bytes:
    return function(past).encode()


def attempt(change: Change, run: Run | None) -> Outcome | RefusalError:
    """Untouched parts come back as None, which spares sending and comparing them."""
    try:
        outcome = change(run)
    except RefusalError as refusal:
        return refusal
    return _with_parts(outcome, run, lambda new, old: None if new is old else new)


def accept(basis: Run | None, result: Outcome | RefusalError, run: Run | None) -> Outcome:
    """An attempt's result, even a refusal, holds only if its basis proves current."""
    if run is not basis and run != basis:
        raise StaleError
    if isinstance(result, RefusalError):
        raise result
    if run and result.run and result.run.revision == run.revision:
        return result._replace(run=run)  # A repeat: there is nothing to write.
    return _with_parts(result, run, lambda new, old: old if new is None else new)


def _with_parts(outcome: Outcome, before: Run | None, pick: Callable[[Any, Any], Any]) -> Outcome:
    if before is None or outcome.run is None:
        return outcome
    state = outcome.run.state
    sections = {
        section: {key: pick(part, old.get(key)) for key, part in getattr(state, section).items()}
        for section in SECTIONS
        for old in [getattr(before.state, section)]
    }
    return outcome._replace(run=outcome.run._replace(state=state.replace(**sections)))
