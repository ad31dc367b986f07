"""Chains, and the writer tokens and sequence numbers that make a retry safe."""

import hashlib
import marshal
import time
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from gainkeeper.errors import conflict, invalid
from gainkeeper.runs import views
from gainkeeper.runs.identity import chain_of, reported_by
from gainkeeper.runs.state import Chain, Outcome, Points, Run, require_run
from gainkeeper.schemas import limits
from gainkeeper.schemas.reports import Sequenced
from gainkeeper.schemas.runs import ReportAnswer, RunView, Snapshot


def open_chain(name: str, chain: str, writer: str, run: Run | None) -> Outcome:
    run = require_run(run, name)
    chains, now = dict(run.chains), time.time()
    if chain not in chains and len(chains) >= limits.CHAINS:
        del chains[_longest_idle(chains, now)]
    chains[chain] = Chain(writer, to_json(_values(run.state.operators)).decode(), seen_at=now)
    run = run.changed(chains=chains)
    return Outcome(run, views.view(run, writer=writer).encode())


def _longest_idle(chains: Mapping[str, Chain], now: float) -> str:
    """A chain on a long lease is silent too, so none expires while the run has room."""
    name = min(chains, key=lambda name: chains[name].seen_at)
    if now - chains[name].seen_at < limits.CHAIN_IDLE_SECONDS:
        message = (
            f"A run has at most {limits.CHAINS:,} open chains. Close one, reuse its name, or wait "
            f"until one has been silent for {limits.CHAIN_IDLE_SECONDS} seconds."
        )
        raise invalid("limit_exceeded", ("chain",), message)
    return name


def close_chain(name: str, chain: str, writer: str | None, run: Run | None) -> Outcome:
    """With a `writer`, a process that was replaced cannot close its successor's chain."""
    run = require_run(run, name)
    if chain not in run.chains or writer not in (None, run.chains[chain].writer):
        return Outcome(run)
    return Outcome(run.changed(chains={k: v for k, v in run.chains.items() if k != chain}))


def digest_of(document: Any) -> bytes:
    """The same for the same decoded body, whatever its spacing and order of keys."""
    # Version 2 is the last of marshal's formats that does not depend on object identity.
    return hashlib.sha256(marshal.dumps(_sorted(document), 2)).digest()


def _sorted(node: Any) -> Any:
    return {key: _sorted(node[key]) for key in sorted(node)} if isinstance(node, dict) else node


def apply_once(
    name: str,
    request: Sequenced,
    digest: bytes,
    run: Run | None,
    apply: Callable[[Run, Mapping[str, float]], tuple[Snapshot, Points]],
    respond: Callable[[Run, str | None], ReportAnswer | RunView],
) -> Outcome:
    """Apply a report or replay, unless it is a retry: that gets the stored response again.

    `apply` is also given the values that were last handed to the request's chain.
    """
    key = None if request.writer is None else chain_of(run, request.writer)
    run = require_run(run, name)
    chain = None if key is None else run.chains[key]
    if chain and _is_repeat(chain, request, digest):
        return Outcome(run, chain=key)

    handed = from_json(chain.handed) if chain else {}
    state, points = apply(run, handed)
    lineage = reported_by(key, run)
    if key is None or chain is None:
        run = run.changed(state=state, lineage=lineage)
        return Outcome(run, respond(run, None).encode(), points)
    chain = chain._replace(sequence=chain.sequence + 1, last_report=state.reports, digest=digest)
    run = run.changed(state=state, lineage=lineage, chains=(chains := {**run.chains, key: chain}))
    response = respond(run, key)
    handed = to_json(handed | _values(response.operators)).decode()
    chains[key] = chain._replace(handed=handed, seen_at=time.time())
    return Outcome(run, response.encode(), points, chain=key)


def _is_repeat(chain: Chain, request: Sequenced, digest: bytes) -> bool:
    """False for the next request in the sequence. Any other is refused."""
    if request.sequence == chain.sequence + 1:
        return False
    if request.sequence == chain.sequence and digest == chain.digest:
        return True
    reused = " with another body" if request.sequence == chain.sequence else ""
    raise conflict(
        "sequence_conflict",
        ("sequence",),
        f"Got sequence {request.sequence}{reused}, but the next is {chain.sequence + 1}. "
        "Send that, or repeat the last request unchanged.",
    )


def _values(operators: Mapping[str, Any]) -> dict[str, float]:
    return {key: part.value for key, part in operators.items() if part.value is not None}
