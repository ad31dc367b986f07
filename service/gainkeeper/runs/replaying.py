"""Applying a replay: an ordered record of single proposals.

Operators affect each other only through the moments at which the delay and the tuning end. So the
record is cut at those, and between them each operator takes its own rows in one piece.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gainkeeper.gains.sequence import Floats
from gainkeeper.operators.replaying import Record, replay
from gainkeeper.operators.stages import Stage, is_tunable
from gainkeeper.packing import unpack
from gainkeeper.runs import chains, views
from gainkeeper.runs.counting import count_request
from gainkeeper.runs.run import Outcome, PartKey, Run, require_part, require_run
from gainkeeper.schemas.findings import invalid
from gainkeeper.schemas.parsing import parse
from gainkeeper.schemas.reports import Replay
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.thinning import Point

Codes = NDArray[np.int16]
Indices = NDArray[np.intp]


def apply_body(name: str, body: bytes, run: Run | None) -> Outcome:
    request = parse(Replay, body)
    ids, codes = _numbered(request.operator)
    log_alpha = _log_alphas(request)
    record = Record(np.frombuffer(bytearray(request.accepted), np.bool_), log_alpha)
    digest = chains.digest_of([ids, *(column.tobytes() for column in (codes, *record))])
    chain = chains.find_writer(run, request)
    run = require_run(run, name)
    if chain is not None and chains.is_repeat(run.chains[chain], request, digest):
        return Outcome(run, run.chains[chain].answer)

    state, circumstances = run.state, run.circumstances()
    operators = dict(state.operators)
    if unknown := [key for key in ids if key not in operators]:
        path = f"operator[{request.operator.index(unknown[0])}]"
        require_part(state, "operators", unknown[0], path)
    tunable = np.array([is_tunable(operators[key]) for key in ids])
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


def _log_alphas(request: Replay) -> Floats:
    """NaN stands for null."""
    if isinstance(request.log_alpha, list):
        return np.array(request.log_alpha, dtype=np.float64)
    numbers = unpack(request.log_alpha.float64, len(request.operator), "log_alpha")
    if (is_nan := np.isnan(numbers)).any():
        message = "Send a number, or minus infinity for a failed proposal (got NaN)."
        raise invalid("invalid_value", f"log_alpha[{is_nan.argmax()}]", message)
    return numbers


def _numbered(column: list[str]) -> tuple[list[str], Codes]:
    """The ids in the order of first appearance, and each row's place among them."""
    code_of: dict[str, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, column), np.int32, len(column))
    # Short integers sort in linear time. More ids than they can number are refused as unknown.
    return list(code_of), codes.astype(np.int16)


def _stages(state: Snapshot, tuning_calls: Indices) -> Iterator[tuple[Stage, int, int]]:
    schedule, rows = state.schedule, len(tuning_calls)
    end = rows if schedule.tune_until is None else schedule.tune_until - state.steps
    end = min(max(end, 0), rows)
    delay_left = schedule.auto_optimize_delay - state.delay_count
    start = min(int(np.searchsorted(tuning_calls, delay_left)) + 1, end) if delay_left > 0 else 0
    yield Stage.DELAY, 0, start
    yield Stage.TUNING if schedule.auto_optimize else Stage.OFF, start, end
    yield Stage.ENDED, end, rows


def _rows_by_operator(codes: Codes) -> Iterator[tuple[int, Indices]]:
    order, first = np.argsort(codes, kind="stable"), 0
    for code, count in enumerate(np.bincount(codes).tolist()):
        if count:
            yield code, order[first : first + count]
            first += count
