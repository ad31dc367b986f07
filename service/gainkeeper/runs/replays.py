"""Applying a replay: an ordered record of single proposals.

Operators affect each other only through the moments at which the delay and the tuning end. So the
record is cut at those, and between them each operator takes its own rows in one piece.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.thinning import Point
from gainkeeper.operators.replay import Record, replay
from gainkeeper.operators.stages import Stage, delay_left, is_tunable, tuning_left
from gainkeeper.operators.update import settle
from gainkeeper.runs import chains, views
from gainkeeper.runs.counts import count_request
from gainkeeper.runs.replay_columns import Codes, numbered_operators, record_of
from gainkeeper.runs.state import Outcome, PartKey, Run, require_part, require_run
from gainkeeper.schemas.reports import Replay
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.validation import parse


def apply_body(name: str, body: bytes, run: Run | None) -> Outcome:
    request = parse(Replay, body)
    ids, codes = numbered_operators(request)
    record = record_of(request, len(codes))
    digest = chains.digest_of([ids, codes, *record]) if request.writer else b""
    chain = chains.find_writer(run, request)
    run = require_run(run, name)
    if chain is not None and chains.is_repeat(run.chains[chain], request, digest):
        return Outcome(run, run.chains[chain].answer)

    state, operators = run.state, dict(run.state.operators)
    if unknown := [code for code, key in enumerate(ids) if key not in operators]:
        its_rows = np.flatnonzero(codes == unknown[0])
        path = f"operator[{its_rows[0]}]" if len(its_rows) else f"operator.ids[{unknown[0]}]"
        require_part(state, "operators", ids[unknown[0]], path)
    tunable = np.array([is_tunable(operators[key]) for key in ids])
    calls_tuning = tunable.take(codes) & ~np.isnan(record.log_alpha)

    points: dict[PartKey, list[Point]] = defaultdict(list)
    for stage, rows in _stages(state, calls_tuning):
        if stage is Stage.ENDED and rows.start > 0:
            operators = {key: settle(operator) for key, operator in operators.items()}
        for code, own in _by_operator(codes[rows], record.rows(rows)):
            key = ids[code]
            operators[key], trace = replay(operators[key], own, stage)
            points["operators", key] += trace

    tuning_calls = int(np.count_nonzero(calls_tuning))
    state = count_request(state, len(codes), tuning_calls, operators=operators)
    run = chains.advance(run.changed(state=state), chain)
    return Outcome(*chains.remember(run, chain, digest, views.view(run)), dict(points))


def _stages(state: Snapshot, calls_tuning: NDArray[np.bool_]) -> list[tuple[Stage, slice]]:
    rows, start = len(calls_tuning), 0
    end = rows if (left := tuning_left(state)) is None else min(left, rows)
    if delay := delay_left(state):
        start = min(int(calls_tuning.cumsum().searchsorted(delay)) + 1, end)
    middle = Stage.TUNING if state.schedule.auto_optimize else Stage.OFF
    stages = (Stage.DELAY, 0, start), (middle, start, end), (Stage.ENDED, end, rows)
    return [(stage, slice(first, last)) for stage, first, last in stages if first < last]


def _by_operator(codes: Codes, record: Record) -> Iterator[tuple[int, Record]]:
    grouped, first = record.rows(codes.argsort(kind="stable")), 0
    for code, count in enumerate(np.bincount(codes).tolist()):
        if count:
            yield code, grouped.rows(slice(first, first + count))
            first += count
