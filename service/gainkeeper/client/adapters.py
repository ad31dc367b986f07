"""What the adapters for PyMC and BlackJAX share."""

from secrets import token_hex
from time import strftime
from typing import Any

import numpy as np

from gainkeeper.schemas import limits
from gainkeeper.schemas.warmups import Form

STEP = "step"
"""The id of the run's one operator."""
WATCHED_STEPS = 20
_STUCK = 0.2


def is_stuck(acceptances: Any) -> Any:
    """A pool's kernel may not move a chain that is far from the rest. Steps are the first axis."""
    return np.nan_to_num(acceptances).mean(axis=0) < _STUCK


def new_name(library: str) -> str:
    return f"{library}-{strftime('%Y%m%d-%H%M%S')}-{token_hex(3)}"


def nuts_config(
    dimension: int, covariance: Form | None, target: float | None, tune_until: int | None = None
) -> dict[str, Any]:
    operator = {
        "id": STEP,
        "type": "nuts",
        "dimension": dimension,
        "covariance": covariance or ("dense" if dimension <= limits.DIMENSION else "diagonal"),
        "target_acceptance": target,
        "tune_until": tune_until,
    }
    return {"operators": [operator]}


def log_of(acceptance: Any) -> Any:
    """A trajectory that failed has the acceptance 0 or NaN."""
    with np.errstate(divide="ignore"):
        return np.log(np.nan_to_num(acceptance))
