"""A change that a worker computes on the run as last seen, and how the writer takes its result."""

from collections.abc import Callable
from typing import Any

from gainkeeper.errors import RefusalError
from gainkeeper.runs.state import Change, Outcome, Run
from gainkeeper.schemas.runs import SECTIONS


class StaleError(Exception):
    """The run changed while a worker computed on it."""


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
