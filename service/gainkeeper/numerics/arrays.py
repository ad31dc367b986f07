"""Array types, and scaling."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def scaled_columns(values: Floats) -> tuple[Floats, Floats]:
    """Each column over its largest size, so that no square overflows; and those sizes, or 1."""
    sizes = np.abs(values).max(axis=0)
    sizes = np.where(sizes > 0, sizes, 1.0)
    return values / sizes, sizes
