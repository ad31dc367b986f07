"""Which run a request or a snapshot means, and whose work a rewind would discard.

A name can be deleted and used again, and a job can pick up another job's save. So a run also has a
random identity, which its snapshots carry.

They also carry the turn: a number for the stretch in which one chain alone has reported. Counts of
reports would not do, because they recur after a rewind and on another service.
"""

import hashlib
from typing import NamedTuple

from gainkeeper.errors import RefusalError, conflict, quote
from gainkeeper.runs.state import Change, Lineage, Outcome, Run, require_run
from gainkeeper.schemas.runs import Origin, Snapshot


class Birth(NamedTuple):
    """What a request needs if it turns out to create the run."""

    name: str
    identity: str
    revision: int
    """Beyond that of any deleted run of this name, so that an old revision never fits again."""


class Expected(NamedTuple):
    """What a caller believes of the run that it names. None is no belief."""

    name: str
    identity: str | None = None
    writer: str | None = None

    def check(self, run: Run | None) -> Run:
        run = require_run(run, self.name)
        if self.identity not in (None, run.lineage.identity):
            raise replaced(self.name)
        if self.writer is not None:
            chain_of(run, self.writer)
        return run


def replaced(name: str) -> RefusalError:
    message = f"The run {quote(name)} was deleted or replaced. Open it again."
    return conflict("run_replaced", ("identity",), message)


def if_expected(expected: Expected, change: Change, run: Run | None) -> Outcome:
    return change(expected.check(run))


def chain_of(run: Run | None, writer: str) -> str:
    for name, chain in run.chains.items() if run else ():
        if chain.writer == writer:
            return name
    raise conflict(
        "writer_expired",
        ("writer",),
        "This token has ended: its chain was closed, idle or opened again, or the run was rewound, "
        "switched or deleted. Unless another process has taken over, open the chain again.",
    )


def snapshot_of(run: Run) -> Snapshot:
    origin = Origin(name=run.name, identity=run.lineage.identity, turn=run.lineage.turn)
    return run.state.replace(origin=origin)


def identity_from(snapshot: Snapshot, birth: Birth, run: Run | None) -> str:
    """The identity of a run that is made from a snapshot.

    Under its own name it is the same run, also on another service. Under another name it is a copy:
    the same copy each time, but neither the original nor a copy of another of its snapshots.
    """
    if (origin := snapshot.origin) is None:
        return run.lineage.identity if run else birth.identity
    if origin.name == birth.name:
        return origin.identity
    source = f"{origin.identity} {snapshot.reports} {birth.name}"
    return hashlib.sha256(source.encode()).hexdigest()[:32]


def require_own(origin: Origin | None, identity: str, run: Run, remedy: str) -> None:
    if origin is not None and identity != run.lineage.identity:
        source = "an earlier run of this name" if origin.name == run.name else quote(origin.name)
        message = f"This snapshot is of {source}, and would overwrite {quote(run.name)}. {remedy}"
        raise conflict("foreign_snapshot", ("origin",), message)


def holds_work(run: Run) -> bool:
    """Whether the run holds anything that its configuration would not give again."""
    return run.state.reports > 0 or not run.lineage.from_config


def reported_by(chain: str | None, run: Run) -> Lineage:
    """The lineage after one more report. All reports without a writer count as one chain's."""
    lineage, reporter = run.lineage, chain or ""
    if lineage.reporter == reporter:
        return lineage
    turn = lineage.turn if lineage.reporter is None else _turn_after(lineage.turn, run.state)
    return lineage._replace(reporter=reporter, turn=turn)


def steered(run: Run) -> Lineage:
    """The lineage after a freeze or restart, which no single chain of a pool may undo."""
    turn = run.lineage.turn
    if len(run.chains) > 1:
        turn = _turn_after(_turn_after(turn, run.state), run.state)
    return run.lineage._replace(from_config=False, turn=turn)


def overwritten(asked: Lineage, snapshot: Snapshot, run: Run | None) -> Lineage:
    """The lineage after an import, or a rewind of all chains. A lone chain's run stays so."""
    before, turn = run.lineage if run else Lineage(), _turn_of(snapshot)
    reporter = before.reporter if asked.reporter is None else asked.reporter
    if turn == before.turn == 0 and before.reporter in (None, reporter):
        return asked._replace(reporter=reporter)
    return asked._replace(turn=_turn_after(turn, snapshot))


def only_own_work_since(snapshot: Snapshot, chain: str | None, run: Run) -> bool:
    """A caller that does not name its chain is believed only if the run never had another."""
    turn = _turn_of(snapshot)
    if run.lineage.turn not in (turn, _turn_after(turn, snapshot)):
        return False
    if chain is None:
        return run.lineage.turn == 0 and len(run.chains) <= 1
    return run.lineage.reporter in (None, chain)


def _turn_of(snapshot: Snapshot) -> int:
    return snapshot.origin.turn if snapshot.origin else 0


def _turn_after(turn: int, state: Snapshot) -> int:
    """The turn of a chain that takes over in this state. JSON holds six bytes exactly."""
    digest = hashlib.sha256(b"%d %d %d" % (turn, state.reports, state.steps)).digest()
    return 1 + int.from_bytes(digest[:6])
