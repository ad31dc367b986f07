"""From the columns of a replay, listed or packed, to arrays."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainkeeper.numerics.packing import unpack
from gainkeeper.operators.replay import Record
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import invalid
from gainkeeper.schemas.reports import Replay

Codes = NDArray[np.uint16]


def numbered_operators(request: Replay) -> tuple[list[str], Codes]:
    """The ids, and each row's place among them. Integers this short sort in linear time."""
    column = request.operator
    if not isinstance(column, list):
        codes = unpack(column.uint16, "uint16", None, "operator")
        _refuse_any(codes >= len(column.ids), codes, "operator", "a place in `ids`, from 0")
        return column.ids, codes
    code_of: dict[str, int] = defaultdict(itertools.count().__next__)  # A new id gets the next.
    codes = np.fromiter(map(code_of.__getitem__, column), np.int32, len(column))
    if len(code_of) > limits.OPERATORS:
        message = f"These are {len(code_of):,} ids, but a run has at most {limits.OPERATORS:,}."
        raise invalid("limit_exceeded", "operator", f"{message} Give each row its operator's id.")
    return list(code_of), codes.astype(np.uint16)


def record_of(request: Replay, rows: int) -> Record:
    if isinstance(request.accepted, list):
        accepted = np.frombuffer(bytearray(request.accepted), np.uint8)
    else:
        accepted = unpack(request.accepted.uint8, "uint8", rows, "accepted")
        _refuse_any(accepted > 1, accepted, "accepted", "0 or 1")

    if isinstance(request.log_alpha, list):
        log_alpha = np.fromiter(request.log_alpha, np.float64)  # Null becomes NaN.
    else:
        log_alpha = unpack(request.log_alpha.float64, "float64", rows, "log_alpha")
        wanted = "a number other than NaN, or minus infinity for a failed proposal"
        _refuse_any(np.isnan(log_alpha), log_alpha, "log_alpha", wanted)

    if not rows == len(accepted) == len(log_alpha):
        lengths = [rows, len(accepted), len(log_alpha)]
        message = f"`operator`, `accepted` and `log_alpha` have lengths {lengths}."
        raise invalid("wrong_shape", "", f"{message} Give each one entry per proposal.")
    return Record(accepted.view(np.bool_), log_alpha)


def _refuse_any(is_wrong: NDArray[np.bool_], column: NDArray[Any], path: str, wanted: str) -> None:
    if is_wrong[row := is_wrong.argmax()]:
        raise invalid("invalid_value", f"{path}[{row}]", f"Send {wanted} (got {column[row]}).")
