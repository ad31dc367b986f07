"""Judging an operator from its counts alone, as a state file or a snapshot has them."""

from math import exp, log, sqrt

from gainkeeper.diagnostics.operators import RunOutlook
from gainkeeper.errors import info, warning
from gainkeeper.gains.sums import total_gain
from gainkeeper.operators import scales
from gainkeeper.operators.update import next_gain_of
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState

_HEALTHY_ODDS = 2.0
_TOO_BOLD_ODDS = 2.5
_TOO_TIMID_ODDS = 3.0
"""Counts include the start, and a timid operator improves faster than a bold one."""
_ERRORS = 3.0
MANY_FAILED = 0.2


def odds_ratio(acceptance: float, target: float) -> float:
    """Also about the factor by which a step in one dimension must grow to meet the target."""
    return acceptance / (1 - acceptance) / (target / (1 - target))


def odds_if_off(accepted: int, proposals: int, target: float) -> float | None:
    """The odds of acceptance over the target's, if they are far from 1 and not by chance."""
    odds = odds_ratio((accepted + 0.5) / (proposals + 1), target)
    error = sqrt(1 / (accepted + 0.5) + 1 / (proposals - accepted + 0.5))
    is_far = odds < 1 / _TOO_BOLD_ODDS or odds > _TOO_TIMID_ODDS
    return odds if is_far and abs(log(odds)) - _ERRORS * error > log(_HEALTHY_ODDS) else None


def evidence(accepted: int, proposals: int, failed_share: float, target: str) -> str:
    text = (
        f"Of {proposals:,} proposals, {_percent(accepted / proposals)} were accepted, against a "
        f"target of {target}."
    )
    if failed_share < MANY_FAILED:
        return text
    return f"{text} {failed_share:.0%} failed inside the operator, a sign of too large a step."


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{share:.3%}"


def check_totals(operator: OperatorState, outlook: RunOutlook, path: FieldPath) -> Finding | None:
    """`stuck` if the gain to come cannot reach the target, and an info if no tuning would."""
    accepted, proposals = operator.tuning_accepted, operator.tuning_proposals
    if not operator.optimize:  # Its value never changed, and the delay may never have ended.
        accepted, proposals = operator.accepted, operator.proposals
    target = operator.target_acceptance
    if operator.value is None or not isinstance(operator.gain, Schedule):
        return None
    is_slice = (operator.type or "").endswith(".SliceOperator")  # It accepts every proposal.
    if is_slice or not (odds := odds_if_off(accepted, proposals, target)):
        return None
    seen = evidence(accepted, proposals, operator.failed / operator.proposals, f"{target:.1%}")
    if next_gain_of(operator, outlook.run) is None:
        message = f"{seen} The value is not being tuned, and stays at {operator.value:.4g}."
        return info("off_target", path, message)
    if scales.move(scales.domain_of(operator), operator.value, log(odds)) == operator.value and (
        operator.scale != "identity"
    ):
        message = f"{seen} The value is at its bound, {operator.value:.4g}, so no tuning can help."
        return info("stuck", path, message)

    planned = round(outlook.planned_left * outlook.run.probability(operator))
    ahead = min(max(planned, proposals), limits.COUNT - proposals)
    travel = abs(accepted / proposals - target) * total_gain(operator.gain, proposals, ahead)
    if travel >= abs(log(odds)):
        return warning("off_target", path, seen)
    return warning(
        "stuck",
        path,
        f"{seen} The odds of acceptance must {'fall' if odds > 1 else 'rise'} about "
        f"{exp(abs(log(odds))):,.0f}-fold, but {ahead:,} more proposals would change the step only "
        f"{exp(travel):,.1f}-fold.",
    )
