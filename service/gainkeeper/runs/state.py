"""A run's state: its counts, its size, and the outcome of a change to it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress
from math import fsum
from operator import is_not
from typing import Any, NamedTuple

from gainkeeper.errors import RefusalError, invalid, missing_run, quote, suggest
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.gains.sequence import listed_count
from gainkeeper.numerics.thinning import Point, slot
from gainkeeper.operators import extensions
from gainkeeper.operators.stages import RunContext, Stage, stage_of, tuning_left
from gainkeeper.operators.update import finalize_all_if_ended
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.runs import SECTIONS, Section, Snapshot
from gainkeeper.schemas.weights import WeightsState
from gainkeeper.weights import config as weights

_RECENT_REPORTS = 256

PartKey = tuple[Section, str]
Points = dict[PartKey, list[Point]]
Need = tuple[str, str]
"""An estimate's `PartKey`, or `WEIGHTS`."""
Needs = Collection[Need] | None
"""What a change reads beside the operators, or None for all. Its run may lack the rest."""
WEIGHTS: Need = ("weights", "")


class Chain(NamedTuple):
    """A process that reports to the run."""

    writer: str
    handed: str
    """The last value that it was given for each operator, in JSON. Only its own reports read it."""
    sequence: int = 0
    last_report: int = 0
    """The run's count of reports after this chain's last one."""
    digest: bytes = b""
    """That of its last request. A retry has the same."""
    seen_at: float = 0
    """When it was opened or last reported, in seconds since 1970."""


class Lineage(NamedTuple):
    """Where a run's state came from. `runs/identity.py` has the rules."""

    identity: str = ""
    from_config: bool = False
    """No pilot, snapshot, freeze or restart has set its values."""
    reporter: str | None = None
    """The chain that reported last, if that is known."""
    turn: int = 0
    """It changes whenever another chain takes over, and is 0 until one does."""
    request_id: str | None = None
    """That of the last import or rewind, by which its retry is recognised."""


class Run(NamedTuple):
    name: str
    revision: int
    state: Snapshot
    chains: Mapping[str, Chain] = {}
    advice: Sequence[Finding] = ()
    """The warnings that its configuration got when it was last loaded."""
    lineage: Lineage = Lineage()
    reserved_until: float = 0
    """See `runs/attempts.py`."""

    def changed(self, **fields: Any) -> "Run":
        return self._replace(revision=self.revision + 1, **fields)

    def context(self) -> RunContext:
        state = self.state
        stage, steps_left = stage_of(state)
        horizon = max(0, state.reports - _RECENT_REPORTS)
        active = len([chain for chain in self.chains.values() if chain.last_report > horizon])
        weight = fsum([operator.weight for operator in state.operators.values()])
        return RunContext(stage, state.schedule.auto_optimize, steps_left, max(1, active), weight)


class Outcome(NamedTuple):
    run: Run | None
    """The run afterwards."""
    response: bytes = b""
    points: Mapping[PartKey, Sequence[Point]] = {}
    """For the history. With an event they replace all points from the same count on."""
    event: tuple[EventKind, str] | None = None
    created: bool = False
    chain: str | None = None
    """The chain for which the store keeps `response`. If the run is unchanged, it gives it back."""


Change = Callable[[Run | None], Outcome]


def parts(state: Snapshot) -> Iterator[tuple[PartKey, Any]]:
    for section in SECTIONS:
        for part_id, part in getattr(state, section).items():
            yield (section, part_id), part


def changed_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Those whose part is new or another object. No Python runs for the others."""
    return list(compress(after, map(is_not, after.values(), map(before.get, after))))


def has_needed(state: Snapshot, needs: Collection[Need]) -> bool:
    """False where a report must see all estimates: to name an unknown id, or check a new size."""
    for section, estimator in ESTIMATORS.items():
        parts = [getattr(state, section).get(key) for kind, key in needs if kind == section]
        if any(part is None or estimator.layout(part) is None for part in parts):
            return False
    return True


def history_cuts(before: Snapshot, outcome: Outcome) -> dict[PartKey, range]:
    """The slots that an outcome with an event removes from each trace."""
    assert outcome.run is not None
    remaining = dict(parts(outcome.run.state))
    cuts = {}
    for key, part in parts(before):
        if (points := outcome.points.get(key)) or key not in remaining:
            cuts[key] = range(slot(points[0].at) if points else 0, slot(count_of(key, part)) + 1)
    return cuts


def count_of(key: PartKey, part: Any) -> int:
    return int(part.proposals if key[0] == "operators" else part.count)


def require_run(run: Run | None, name: str, path: FieldPath = ("name",)) -> Run:
    if run is None:
        raise missing_run(name, path)
    return run


def require_part(state: Snapshot, section: Section, part_id: str, path: FieldPath = ()) -> Any:
    known = getattr(state, section)
    if part_id not in known:
        kind = section.removesuffix("s")
        message = f"The run has no {kind} {quote(part_id)}. {suggest(part_id, known)}"
        raise invalid(f"unknown_{kind}", path or (section, part_id), message)
    return known[part_id]


def require_weights(state: Snapshot, path: FieldPath) -> WeightsState:
    if state.weights is None:
        message = "This run does not tune its weights. Open it with `schedule.tune_weights`."
        raise invalid("setting_does_not_apply", path, message)
    return state.weights


def require_countable(state: Snapshot, steps: int) -> None:
    if max(state.steps + steps, state.reports + 1) > limits.COUNT:
        message = "This would take the run past 2^53 − 1 proposals. Check `proposals`."
        raise invalid("limit_exceeded", ("operators",), message)


def count_request(state: Snapshot, steps: int, tuning_calls: int, **sections: Any) -> Snapshot:
    """Count one request, in which `tuning_calls` of the `steps` were of tunable operators."""
    schedule = state.schedule
    # As in BEAST, the counter stops at the end of the delay unless tuning is off.
    ceiling = schedule.auto_optimize_delay if schedule.auto_optimize else limits.COUNT
    counted = state.replace(
        reports=state.reports + 1,
        steps=state.steps + steps,
        delay_count=max(state.delay_count, min(state.delay_count + tuning_calls, ceiling)),
        **sections,
    )
    return finalize_all_if_ended(counted) if tuning_left(state) else counted


def tunes_weights(state: Snapshot) -> bool:
    running = stage_of(state)[0] is not Stage.ENDED
    return running and state.weights is not None and not state.weights.frozen


def estimated_numbers(state: Snapshot) -> int:
    extended = (part for part in state.operators.values() if part.covariance or part.array)
    own = sum(map(extensions.stored_numbers, extended))
    return (
        own
        + weights.stored_numbers(state.weights)
        + sum(
            estimator.stored_numbers(part) + listed_count(part.gain)
            for section, estimator in ESTIMATORS.items()
            for part in getattr(state, section).values()
        )
    )


def cost_of_showing(state: Snapshot) -> float:
    return state.cost() + sum(listed_count(part.gain) for _, part in parts(state))


def too_large() -> RefusalError:
    return invalid(
        "limit_exceeded",
        (),
        f"A run stores at most {limits.STORED_NUMBERS:,} numbers in its arrays and listed gains, "
        "where a phase counts for 64. Spread these over several runs.",
    )


def require_storable(state: Snapshot) -> None:
    listed = sum(listed_count(operator.gain) for operator in state.operators.values())
    if listed + estimated_numbers(state) > limits.STORED_NUMBERS:
        raise too_large()
