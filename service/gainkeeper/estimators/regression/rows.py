"""From the rows of a request to arrays."""

from itertools import chain

import numpy as np

from gainkeeper.errors import invalid
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.packing import unpack
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.regressions import PackedRows


def as_arrays(
    x: list[list[float]] | PackedRows, y: list[float], dimension: int, path: FieldPath = ()
) -> tuple[Floats, Floats]:
    responses = np.fromiter(y, np.float64, len(y))
    if isinstance(x, PackedRows):
        return _unpack(x, len(y), dimension, (*path, "x")), responses
    if len(x) != len(y):
        message = f"`x` has {len(x):,} rows but `y` has {len(y):,}. Give one response per row."
        raise invalid("wrong_shape", (*path, "y"), message)
    if set(map(len, x)) != {dimension}:
        index = next(index for index, row in enumerate(x) if len(row) != dimension)
        message = f"This row has {len(x[index]):,} regressors. Give every row {dimension}."
        raise invalid("wrong_shape", (*path, "x", index), message)
    flat = np.fromiter(chain.from_iterable(x), np.float64, len(x) * dimension)
    return flat.reshape(len(x), dimension), responses


def _unpack(x: PackedRows, rows: int, dimension: int, path: FieldPath) -> Floats:
    if x.columns != dimension:
        message = f"These rows have {x.columns} regressors. Give every row {dimension}."
        raise invalid("wrong_shape", (*path, "columns"), message)
    numbers = unpack(x.float64, "float64", rows * dimension, path).reshape(rows, dimension)
    if not (finite := np.isfinite(numbers)).all():
        row, column = np.argwhere(~finite)[0].tolist()
        message = f"Send a finite number (got {numbers[row, column]})."
        raise invalid("invalid_value", (*path, row, column), message)
    return numbers
