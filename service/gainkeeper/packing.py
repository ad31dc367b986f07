"""Doubles that come as base64, which is several times as quick to write and read as decimals."""

from base64 import b64decode

import numpy as np
from numpy.typing import NDArray

from gainkeeper.schemas.findings import invalid


def unpack(text: str, count: int, path: str) -> NDArray[np.float64]:
    try:
        content = b64decode(text, validate=True)
    except ValueError:
        message = "This is not base64. Use the standard alphabet, with padding and no line breaks."
        raise invalid("invalid_value", f"{path}.float64", message) from None
    if len(content) != 8 * count:
        message = f"This holds {len(content):,} bytes. Send {count:,} doubles: {8 * count:,} bytes."
        raise invalid("wrong_shape", f"{path}.float64", message)
    return np.frombuffer(content, "<f8").astype(np.float64)
