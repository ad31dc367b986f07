"""Whether an operator tunes: before the delay ends, while tuning lasts, and after."""

from enum import Enum, auto
from typing import NamedTuple

from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot


class Stage(Enum):
    DELAY = auto()
    TUNING = auto()
    OFF = auto()
    """`auto_optimize` is off and the delay is over. As in BEAST, counts go on rising."""
    ENDED = auto()


class RunContext(NamedTuple):
    """What an operator's tuning and lease depend on, beyond the operator itself."""

    stage: Stage
    auto_optimize: bool = True
    steps_left: int | None = None
    """Until the stage ends."""
    chains: int = 1
    total_weight: float = 1.0

    def probability(self, operator: OperatorState) -> float:
        return operator.weight / self.total_weight if self.total_weight else 0.0


def stage_of(state: Snapshot) -> tuple[Stage, int | None]:
    """The run's stage, and the steps left in it if it has an end."""
    if (to_end := tuning_left(state)) == 0:
        return Stage.ENDED, None
    if to_start := delay_left(state):
        return Stage.DELAY, min(to_start, to_end or to_start)
    return (Stage.TUNING, to_end) if state.schedule.auto_optimize else (Stage.OFF, None)


def delay_left(state: Snapshot) -> int:
    """In proposals of tunable operators."""
    return max(0, state.schedule.auto_optimize_delay - state.delay_count)


def tuning_left(state: Snapshot) -> int | None:
    """The steps until the run's tuning ends; None if it has no end."""
    end = state.schedule.tune_until
    return None if end is None else max(0, end - state.steps)


def is_tunable(operator: OperatorState) -> bool:
    """Only such an operator's proposals use up the delay."""
    return operator.value is not None and operator.optimize


def proposals_left(operator: OperatorState) -> int | None:
    """Until the operator's own tuning ends; None if it has no end."""
    if operator.frozen:
        return 0
    return None if operator.tune_until is None else max(0, operator.tune_until - operator.proposals)
