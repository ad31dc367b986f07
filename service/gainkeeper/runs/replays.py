"""Applying a replay: an ordered record of single proposals.

Operators affect each other only through the moments at which the delay and the tuning end. So the
record is cut at those, and between them each operator takes its own rows in one piece.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gainkeeper.errors import invalid
from gainkeeper.numerics.packing import unpack
from gainkeeper.operators.extensions import refuse_replay
from gainkeeper.operators.replay import Record, replay
from gainkeeper.operators.stages import Stage, delay_left, is_tunable, tuning_left
from gainkeeper.operators.update import finalize
from gainkeeper.runs import chains, views
from gainkeeper.runs.state import (
    Outcome,
    Points,
    Run,
    count_request,
    require_countable,
    require_part,
)
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.reports import Replay, Sequenced
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.validation import parse

Codes = NDArray[np.uint16]


class ParsedReplay(NamedTuple):
    sender: Sequenced
    digest: bytes
    ids: list[str]
    codes: Codes
    """Each row's place among the ids."""
    record: Record

    def cost(self) -> float:
        return len(self.codes)


def parse_replay(body: bytes) -> ParsedReplay:
    request = parse(Replay, body)
    ids, codes = numbered_operators(request)
    record = record_of(request, len(codes))
    digest = chains.digest_of([ids, codes, *record]) if request.writer else b""
    sender = Sequenced(writer=request.writer, sequence=request.sequence)
    return ParsedReplay(sender, digest, ids, codes, record)


def apply_replay(name: str, parsed: ParsedReplay, run: Run | None) -> Outcome:
    return chains.apply_once(
        name,
        parsed.sender,
        parsed.digest,
        run,
        apply=lambda before, _handed: _apply(before.state, parsed.ids, parsed.codes, parsed.record),
        respond=lambda after, _chain: views.view(after),
    )


def _apply(
    state: Snapshot, ids: list[str], codes: Codes, record: Record
) -> tuple[Snapshot, Points]:
    require_countable(state, len(codes))
    operators = dict(state.operators)
    if unknown := [code for code, key in enumerate(ids) if key not in operators]:
        its_rows = np.flatnonzero(codes == unknown[0])
        path = ("operator", int(its_rows[0])) if len(its_rows) else ("operator", "ids", unknown[0])
        require_part(state, "operators", ids[unknown[0]], path)
    for key in ids:
        refuse_replay(operators[key], key)
    tunable = np.array([is_tunable(operators[key]) for key in ids])
    calls_tuning = tunable.take(codes) & ~np.isnan(record.log_alpha)

    points: Points = defaultdict(list)
    for stage, rows in _stages(state, calls_tuning):
        if stage is Stage.ENDED and rows.start > 0:
            operators = {key: finalize(operator) for key, operator in operators.items()}
        for code, own in _by_operator(codes[rows], record.rows(rows)):
            key = ids[code]
            operators[key], trace = replay(operators[key], own, stage)
            points["operators", key] += trace

    tuning_calls = int(np.count_nonzero(calls_tuning))
    return count_request(state, len(codes), tuning_calls, operators=operators), dict(points)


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


def numbered_operators(request: Replay) -> tuple[list[str], Codes]:
    """The ids, and each row's place among them. Integers this short sort in linear time."""
    column = request.operator
    if not isinstance(column, list):
        codes = unpack(column.uint16, "uint16", None, ("operator",))
        _refuse_any(codes >= len(column.ids), codes, ("operator",), "a place in `ids`, from 0")
        return column.ids, codes
    code_of: dict[str, int] = defaultdict(itertools.count().__next__)  # A new id gets the next.
    codes = np.fromiter(map(code_of.__getitem__, column), np.int32, len(column))
    if len(code_of) > limits.OPERATORS:
        message = f"These are {len(code_of):,} ids, but a run has at most {limits.OPERATORS:,}."
        raise invalid(
            "limit_exceeded", ("operator",), f"{message} Give each row its operator's id."
        )
    return list(code_of), codes.astype(np.uint16)


def record_of(request: Replay, rows: int) -> Record:
    if isinstance(request.accepted, list):
        accepted = np.frombuffer(bytearray(request.accepted), np.uint8)
    else:
        accepted = unpack(request.accepted.uint8, "uint8", rows, ("accepted",))
        _refuse_any(accepted > 1, accepted, ("accepted",), "0 or 1")

    if isinstance(request.log_alpha, list):
        log_alpha = np.fromiter(request.log_alpha, np.float64)  # Null becomes NaN.
    else:
        log_alpha = unpack(request.log_alpha.float64, "float64", rows, ("log_alpha",))
        wanted = "a number other than NaN, or minus infinity for a failed proposal"
        _refuse_any(np.isnan(log_alpha), log_alpha, ("log_alpha",), wanted)

    if not rows == len(accepted) == len(log_alpha):
        lengths = [rows, len(accepted), len(log_alpha)]
        message = f"`operator`, `accepted` and `log_alpha` have lengths {lengths}."
        raise invalid("wrong_shape", (), f"{message} Give each one entry per proposal.")
    return Record(accepted.view(np.bool_), log_alpha)


def _refuse_any(
    is_wrong: NDArray[np.bool_], column: NDArray[Any], path: FieldPath, wanted: str
) -> None:
    if is_wrong[row := int(is_wrong.argmax())]:
        raise invalid("invalid_value", (*path, row), f"Send {wanted} (got {column[row]}).")
