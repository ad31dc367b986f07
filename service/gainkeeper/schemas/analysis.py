"""What a gain schedule can and cannot do, worked out before a run."""

from gainkeeper.schemas.base import Answer


class OperatorReach(Answer):
    """How far an operator's value can travel."""

    log10_up: float
    """Powers of ten upwards, if every proposal is accepted."""
    log10_down: float
    """Powers of ten downwards, if every proposal is rejected."""
