"""A change that a worker computes on the run as last seen, and how the writer takes its result.

If another replica changes the run meanwhile, the next attempt reserves it first. Other changes to
that run then wait their turn, outside the writer.
"""

import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gainkeeper.errors import RefusalError
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.runs.state import (
    WEIGHTS,
    Change,
    Needs,
    Outcome,
    PartKey,
    Run,
    changed_keys,
    has_needed,
    history_cuts,
)
from gainkeeper.schemas.runs import SECTIONS
from gainkeeper.schemas.weights import WeightsState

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
        changed = {key: new[key] for key in changed_keys(old, new)}
        return cls(changed, None if list(new) == list(old) else list(new))

    def applied(self, old: Mapping[str, Any]) -> Mapping[str, Any]:
        new = {**old, **self.changed} if self.changed else old
        return new if self.keys is None else {key: new[key] for key in self.keys}


class Attempt(NamedTuple):
    outcome: Outcome | RefusalError
    patches: Mapping[str, _Patch] = {}
    history: Sequence[bytes] = ()
    """Points that are too many for one transaction, in slices that are unpickled one by one."""
    cuts: Sequence[Mapping[PartKey, range]] = ()
    """Likewise the points that a rewind removes. They go first, as new ones take their slots."""
    keeps_weights: bool = False


def narrowed(run: Run | None, needs: Needs) -> Run | None:
    """The run without the estimates and weights that a change does not read."""
    if run is None or needs is None or not has_needed(run.state, needs):
        return run
    sections = {
        section: {key: getattr(run.state, section)[key] for kind, key in needs if kind == section}
        for section in ESTIMATORS
    }
    weights = run.state.weights if WEIGHTS in needs else None
    return run._replace(state=run.state.replace(**sections, weights=weights))


def attempt(change: Change, run: Run | None) -> Attempt:
    try:
        outcome = change(run)
    except RefusalError as refusal:
        return Attempt(refusal)
    if run is None or outcome.run is None:
        return Attempt(outcome)
    old = _mappings(run)
    patches = {name: _Patch.between(old[name], new) for name, new in _mappings(outcome.run).items()}
    keeps_weights = outcome.run.state.weights is run.state.weights
    weights = None if keeps_weights else outcome.run.state.weights
    emptied = _with_parts(outcome.run, {name: {} for name in patches}, weights)
    result = Attempt(outcome._replace(run=emptied), patches, keeps_weights=keeps_weights)
    if outcome.event:
        return result._replace(cuts=list(_full_slices(history_cuts(run.state, outcome))))

    points = [(part, point) for part, trace in outcome.points.items() for point in trace]
    if len(points) <= _POINTS_WITH_A_CHANGE:
        return result
    firsts = range(0, len(points), _POINTS_PER_SLICE)
    history = [pickle.dumps(points[first : first + _POINTS_PER_SLICE]) for first in firsts]
    return result._replace(outcome=outcome._replace(run=emptied, points={}), history=history)


def _full_slices(cuts: Mapping[PartKey, range]) -> Iterator[dict[PartKey, range]]:
    """The rest is left to the change's own transaction."""
    taken, points = {}, 0
    for part, slots in cuts.items():
        if len(slots) > 1:
            taken[part], points = slots, points + len(slots)
        if points >= _POINTS_WITH_A_CHANGE:
            yield taken
            taken, points = {}, 0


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
    weights = (run if result.keeps_weights else outcome.run).state.weights
    return outcome._replace(run=_with_parts(outcome.run, new, weights))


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


def _with_parts(
    run: Run, mappings: Mapping[str, Mapping[str, Any]], weights: WeightsState | None
) -> Run:
    sections = {section: mappings[section] for section in SECTIONS}
    return run._replace(
        chains=mappings["chains"], state=run.state.replace(**sections, weights=weights)
    )
