"""From the lists of a request to arrays."""

from itertools import chain

import numpy as np

from gainkeeper.gains.sequence import Floats
from gainkeeper.schemas.findings import invalid


def as_arrays(
    x: list[list[float]], y: list[float], dimension: int, prefix: str = ""
) -> tuple[Floats, Floats]:
    """`prefix` is what comes before `x` and `y` in a finding's path."""
    if len(x) != len(y):
        message = f"`x` has {len(x):,} rows but `y` has {len(y):,}. Give one response per row."
        raise invalid("wrong_shape", f"{prefix}y", message)
    if set(map(len, x)) != {dimension}:
        index = next(index for index, row in enumerate(x) if len(row) != dimension)
        message = f"This row has {len(x[index]):,} regressors. Give every row {dimension}."
        raise invalid("wrong_shape", f"{prefix}x[{index}]", message)
    flat = np.fromiter(chain.from_iterable(x), np.float64, len(x) * dimension)
    return flat.reshape(len(x), dimension), np.fromiter(y, np.float64, len(y))
