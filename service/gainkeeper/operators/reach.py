"""How far an operator can travel, and the warnings when that is too little."""

from collections.abc import Iterator
from math import log

from gainkeeper.gains.sums import total_gain
from gainkeeper.operators.stages import Circumstances, is_tunable
from gainkeeper.schemas.analysis import OperatorReach
from gainkeeper.schemas.findings import Finding, warning
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorConfig, OperatorState
from gainkeeper.schemas.runs import Snapshot

_TYPICAL_STEPS = 1_000_000


def reach(operator: OperatorState, state: Snapshot, run: Circumstances) -> OperatorReach | None:
    if not is_tunable(operator) or not isinstance(operator.gain, Schedule):
        return None
    proposals = round((state.planned_steps or _TYPICAL_STEPS) * run.probability(operator))
    decades = total_gain(operator.gain, 0, proposals) / log(10)
    target = operator.target_acceptance
    return OperatorReach(log10_up=(1 - target) * decades, log10_down=target * decades)


def check_reach(
    config: OperatorConfig, operator: OperatorState, state: Snapshot, run: Circumstances, path: str
) -> Iterator[Finding]:
    is_slide = (operator.type or "").endswith("SubtreeSlide")
    untyped = operator.type is None and operator.gain_source == "fallback"
    blind_slide = is_slide and operator.gain_exponent == 1 and config.tree_height is None
    if (untyped or blind_slide) and (span := reach(operator, state, run)):
        yield warning(
            "short_reach",
            path,
            f"With exponent 1, in {state.planned_steps or _TYPICAL_STEPS:,} steps the value can "
            f"grow at most {10**span.log10_up:,.0f}-fold and shrink at most "
            f"{10**span.log10_down:,.0f}-fold. Unless the start is that close, "
            "set `gain_exponent` to 0.6.",
        )
