"""A run, and what a change to it comes to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import fsum
from typing import Any, NamedTuple

from gainkeeper.numerics.thinning import Point
from gainkeeper.operators.stages import Circumstances, stage_of
from gainkeeper.schemas.findings import Finding, RefusalError, error, invalid, quote, suggest
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.runs import SECTIONS, Section, Snapshot

_RECENT_REPORTS = 256

PartKey = tuple[Section, str]


class Chain(NamedTuple):
    """A process that reports to the run."""

    writer: str
    handed: dict[str, float]
    """The last value that it was given for each operator."""
    sequence: int = 0
    last_report: int = 0
    """The run's count of reports after this chain's last one."""
    digest: bytes = b""
    answer: bytes = b""
    """With `digest`: what a repeat of the last request is recognised by, and is answered with."""


class Run(NamedTuple):
    name: str
    revision: int
    state: Snapshot
    chains: Mapping[str, Chain] = {}
    advice: Sequence[Finding] = ()
    """The warnings that its configuration drew when it was last loaded."""

    def changed(self, **fields: Any) -> "Run":
        return self._replace(revision=self.revision + 1, **fields)

    def circumstances(self) -> Circumstances:
        state = self.state
        stage, steps_left = stage_of(state)
        horizon = max(0, state.reports - _RECENT_REPORTS)
        active = sum(chain.last_report > horizon for chain in self.chains.values())
        weight = fsum([operator.weight for operator in state.operators.values()])
        return Circumstances(
            stage, state.schedule.auto_optimize, steps_left, max(1, active), weight
        )


class Outcome(NamedTuple):
    run: Run | None
    """The run afterwards; None once it is deleted."""
    answer: bytes = b""
    points: Mapping[PartKey, Sequence[Point]] = {}
    """For the history. With an event they replace all points from the same count on."""
    event: tuple[EventKind, str] | None = None
    created: bool = False


Change = Callable[[Run | None], Outcome]


def parts(state: Snapshot) -> Iterator[tuple[PartKey, Any]]:
    for section in SECTIONS:
        for part_id, part in getattr(state, section).items():
            yield (section, part_id), part


def require_run(run: Run | None, name: str, path: str = "name") -> Run:
    if run is None:
        message = f"There is no run named {quote(name)}. Check the name, or create the run."
        raise RefusalError(404, error("run_not_found", path, message))
    return run


def require_part(state: Snapshot, section: Section, part_id: str, path: str = "") -> Any:
    known = getattr(state, section)
    if part_id not in known:
        kind = section.removesuffix("s")
        message = f"The run has no {kind} {quote(part_id)}. {suggest(part_id, known)}"
        raise invalid(f"unknown_{kind}", path or f"{section}.{part_id}", message)
    return known[part_id]
