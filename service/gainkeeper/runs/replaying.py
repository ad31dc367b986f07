"""Applying a replay: an ordered record of single proposals.

Operators affect each other only through the moments at which the delay and the tuning end. So the
record is cut at those, and between them each operator takes its own rows in one piece.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gainkeeper.operators.replaying import Record, replay
from gainkeeper.operators.stages import Stage, is_tunable
from gainkeeper.runs import chains, views
from gainkeeper.runs.counting import count_request
from gainkeeper.runs.run import Outcome, PartKey, Run, require_part, require_run
from gainkeeper.schemas.parsing import decode, validate
from gainkeeper.schemas.reports import Replay
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.thinning import Point

Indices = NDArray[np.intp]


def apply_body(name: str, body: bytes, run: Run | None) -> Outcome:
    document = decode(body)
    request = validate(Replay, document)
    digest = chains.digest_of(document) if request.writer else b""
    chain = chains.find_writer(run, request)
    run = require_run(run, name)
    if chain is not None and chains.is_repeat(run.chains[chain], request, digest):
        return Outcome(run, run.chains[chain].answer)

    state, circumstances = run.state, run.circumstances()
    ids, operators = list(state.operators), dict(state.operators)
    codes = _operator_codes(state, request.operator)
    log_alpha = np.array(request.log_alpha, dtype=np.float64)  # Null becomes NaN.
    record = Record(np.array(request.accepted, dtype=np.bool_), log_alpha)
    tunable = np.array([is_tunable(operator) for operator in operators.values()])
    tuning_calls = np.cumsum(tunable[codes] & ~np.isnan(log_alpha))

    points: dict[PartKey, list[Point]] = defaultdict(list)
    for stage, first, end in _stages(state, tuning_calls):
        in_stage = circumstances._replace(stage=stage)
        for code, offsets in _rows_by_operator(codes[first:end]):
            key = ids[code]
            operators[key], trace = replay(operators[key], record.rows(first + offsets), in_stage)
            points["operators", key] += trace

    state = count_request(state, len(codes), int(tuning_calls[-1]), operators=operators)
    run = chains.advance(run.changed(state=state), chain)
    return Outcome(*chains.remember(run, chain, digest, views.view(run)), dict(points))


def _operator_codes(state: Snapshot, record: list[str]) -> NDArray[np.int16]:
    code_of = {key: code for code, key in enumerate(state.operators)}
    try:
        return np.fromiter(map(code_of.__getitem__, record), np.int16, len(record))
    except KeyError as missing:
        (key,) = missing.args
        require_part(state, "operators", key, f"operator[{record.index(key)}]")
        raise


def _stages(state: Snapshot, tuning_calls: Indices) -> Iterator[tuple[Stage, int, int]]:
    schedule, rows = state.schedule, len(tuning_calls)
    end = rows if schedule.tune_until is None else schedule.tune_until - state.steps
    end = min(max(end, 0), rows)
    delay_left = schedule.auto_optimize_delay - state.delay_count
    start = min(int(np.searchsorted(tuning_calls, delay_left)) + 1, end) if delay_left > 0 else 0
    yield Stage.DELAY, 0, start
    yield Stage.TUNING if schedule.auto_optimize else Stage.OFF, start, end
    yield Stage.ENDED, end, rows


def _rows_by_operator(codes: NDArray[np.int16]) -> Iterator[tuple[int, Indices]]:
    order, first = np.argsort(codes, kind="stable"), 0
    for code, count in enumerate(np.bincount(codes).tolist()):
        if count:
            yield code, order[first : first + count]
            first += count
