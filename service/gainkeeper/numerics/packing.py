"""Numbers that come as base64, which is several times as quick to write and read as decimals."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pybase64 import b64decode_as_bytearray

from gainkeeper.errors import invalid
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath

Kind = Literal["float64", "uint16", "uint8"]


def unpack(text: str, kind: Kind, count: int | None, path: FieldPath) -> NDArray[Any]:
    """Without a `count`, any number of rows that a request may have."""
    little_endian: np.dtype[Any] = np.dtype(kind).newbyteorder("<")
    path, size = (*path, kind), little_endian.itemsize
    try:
        content = b64decode_as_bytearray(text, validate=True)
    except ValueError:
        message = "This is not base64. Use the standard alphabet, with padding and no line breaks."
        raise invalid("invalid_value", path, message) from None
    if count is None:
        count = max(1, len(content) // size)
        if count > limits.ROWS:
            message = f"Send at most {limits.ROWS:,} items here (got {count:,})."
            raise invalid("limit_exceeded", path, message)
    if len(content) != size * count:
        message = f"This holds {len(content):,} bytes. Send {count:,} numbers of {size} each."
        raise invalid("wrong_shape", path, message)
    return np.frombuffer(content, little_endian).astype(kind, copy=False)
