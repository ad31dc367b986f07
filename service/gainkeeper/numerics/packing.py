"""Numbers that come as base64, which is several times as fast to write and read as decimals."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pybase64 import b64decode_as_bytearray, b64encode_as_string

from gainkeeper.errors import invalid
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import PackedNumbers
from gainkeeper.schemas.findings import FieldPath

Kind = Literal["float64", "uint16", "uint8"]

PACKED_PER_STORED = 3
"""So many packed numbers take about the room of one in decimals."""


def pack(numbers: Floats) -> PackedNumbers:
    return PackedNumbers(float64=b64encode_as_string(numbers.astype("<f8", copy=False).tobytes()))


def unpack(text: str, kind: Kind, count: int | None, path: FieldPath) -> NDArray[Any]:
    """Without a `count`, any number of rows that a request may have."""
    little_endian: np.dtype[Any] = np.dtype(kind).newbyteorder("<")
    path, size = (*path, kind), little_endian.itemsize
    content = _decoded(text, path)
    if count is None:
        count = max(1, len(content) // size)
        if count > limits.ROWS:
            message = f"Send at most {limits.ROWS:,} items here (got {count:,})."
            raise invalid("limit_exceeded", path, message)
    if len(content) != size * count:
        message = f"This holds {len(content):,} bytes. Send {count:,} numbers of {size} each."
        raise invalid("wrong_shape", path, message)
    return np.frombuffer(content, little_endian).astype(kind, copy=False)


def _decoded(text: str, path: FieldPath) -> bytearray:
    try:
        return b64decode_as_bytearray(text, validate=True)
    except ValueError:
        message = "This is not base64. Use the standard alphabet, with padding and no line breaks."
        raise invalid("invalid_value", path, message) from None


def unpack_rows(given: list[Any] | PackedNumbers, columns: int | None, path: FieldPath) -> Floats:
    """Any number of rows, packed or listed. Without `columns`, each row is one number."""
    shape = (-1,) if columns is None else (-1, columns)
    if isinstance(given, list):
        if columns and (wrong := [i for i, row in enumerate(given) if len(row) != columns]):
            message = (
                f"Row {wrong[0]} has {len(given[wrong[0]]):,} numbers. Send the shape "
                f"[n, {columns}]: a list of rows, each with {columns:,} coordinates."
            )
            raise invalid("wrong_shape", path, message)
        return np.array(given, float).reshape(shape)
    content = _decoded(given.float64, (*path, "float64"))
    if not content or len(content) % (8 * (columns or 1)):
        message = f"This holds {len(content):,} bytes. Send rows of {columns or 1:,} numbers of 8."
        raise invalid("wrong_shape", (*path, "float64"), message)
    return np.frombuffer(content, "<f8").astype(float, copy=False).reshape(shape)


def finite_rows(given: list[Any] | PackedNumbers, columns: int, path: FieldPath) -> Floats:
    rows = unpack_rows(given, columns, path)
    if not (finite := np.isfinite(rows)).all():
        place = np.argwhere(~finite)[0].tolist()
        message = f"Send a finite number (got {rows[tuple(place)]})."
        raise invalid("invalid_value", (*path, *place), message)
    return rows
