"""A change that a worker computes on the run as last seen, and how the writer takes its result.

If another replica changes the run meanwhile, the next attempt reserves it first. Other changes to
that run then wait their turn, outside the writer.
"""

import pickle
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gainkeeper.errors import RefusalError
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.runs.state import Change, Needs, Outcome, Run, has_needed
from gainkeeper.schemas.runs import SECTIONS

LONGEST_RESERVATION_SECONDS = 120

_POINTS_WITH_A_CHANGE, _POINTS_PER_SLICE = 1_000, 200


class StaleError(Exception):
    """The run changed while a worker computed on it."""


class ReservedError(Exception):
    """Another replica has reserved the run."""


class _Patch(NamedTuple):
    """How a mapping has changed. What was not touched is neither sent back nor compared."""

    changed: dict[str, Any]
    keys: list[str] | None

    @classmethod
    def between(cls, old: Mapping[str, Any], new: Mapping[str, Any]) -> "_Patch":
        changed = {key: part for key, part in new.items() if part is not old.get(key)}
        return cls(changed, None if list(new) == list(old) else list(new))

    def applied(self, old: Mapping[str, Any]) -> Mapping[str, Any]:
        new = {**old, **self.changed} if self.changed else old
        return new if self.keys is None else {key: new[key] for key in self.keys}


class Attempt(NamedTuple):
    outcome: Outcome | RefusalError
    patches: Mapping[str, _Patch] = {}
    history: Sequence[bytes] = ()
    """Points that are too many for one transaction, in slices that are unpickled one by one."""


def narrowed(run: Run | None, needs: Needs) -> Run | None:
    """The run without the estimates that a change does not read."""
    if run is None or needs is None or not has_needed(run.state, needs):
        return run
    sections: dict[str, dict[str, Any]] = {section: {} for section in ESTIMATORS}
    for section, key in needs:
        sections[section][key] = getattr(run.state, section)[key]
    return run._replace(state=run.state.replace(**sections))


def attempt(change: Change, run: Run | None) -> Attempt:
    try:
        outcome = change(run)
    except RefusalError as refusal:
        return Attempt(refusal)
    if run is None or outcome.run is None:
        return Attempt(outcome)
    old = _mappings(run)
    patches = {name: _Patch.between(old[name], new) for name, new in _mappings(outcome.run).items()}
    outcome = outcome._replace(run=_with_mappings(outcome.run, {name: {} for name in patches}))

    points = [(part, point) for part, trace in outcome.points.items() for point in trace]
    if outcome.event or len(points) <= _POINTS_WITH_A_CHANGE:
        return Attempt(outcome, patches)
    firsts = range(0, len(points), _POINTS_PER_SLICE)
    history = [pickle.dumps(points[first : first + _POINTS_PER_SLICE]) for first in firsts]
    return Attempt(outcome._replace(points={}), patches, history)


def accept(basis: Run | None, result: Attempt, run: Run | None) -> Outcome:
    """An attempt's result, even a refusal, holds only if its basis proves current."""
    if _version(run) != _version(basis):
        raise StaleError
    outcome = result.outcome
    if isinstance(outcome, RefusalError):
        raise outcome
    if run is None or outcome.run is None:
        return outcome
    if outcome.run.revision == run.revision:
        return outcome._replace(run=run)  # A repeat: there is nothing to write.
    old = _mappings(run)
    new = {name: patch.applied(old[name]) for name, patch in result.patches.items()}
    return outcome._replace(run=_with_mappings(outcome.run, new))


def is_reserved(run: Run | None) -> bool:
    """The upper bound keeps a replica with a wrong clock from holding a run for long."""
    if run is None or not run.reserved_until:
        return False
    return 0 < run.reserved_until - time.time() <= 2 * LONGEST_RESERVATION_SECONDS


def unless_reserved(change: Change, run: Run | None) -> Outcome:
    if is_reserved(run):
        raise ReservedError
    return change(run)


def reserve(seconds: float, run: Run | None) -> Outcome:
    return Outcome(run and run._replace(reserved_until=time.time() + seconds))


def release(reserved: Run | None, run: Run | None) -> Outcome:
    if run is None or reserved is None or run.reserved_until != reserved.reserved_until:
        return Outcome(run)
    return Outcome(run._replace(reserved_until=0))


def _version(run: Run | None) -> object:
    return run and (run.revision, run.lineage, run.reserved_until)


def _mappings(run: Run) -> dict[str, Mapping[str, Any]]:
    return {"chains": run.chains} | {section: getattr(run.state, section) for section in SECTIONS}


def _with_mappings(run: Run, mappings: Mapping[str, Mapping[str, Any]]) -> Run:
    sections = {section: mappings[section] for section in SECTIONS}
    return run._replace(chains=mappings["chains"], state=run.state.replace(**sections))
