"""Where BEAST's own tuning will leave the operators whose right step the tree's scale gives.

Those are subtree slides, and whole-tree scalers on dated tips. The constants are fitted to runs of
BEAST 2.7.3, and `python -m benchmarks.beast_check` tests the warnings against such runs.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import exp, sqrt
from typing import NamedTuple

from gainkeeper.beast import remedies
from gainkeeper.beast.elements import about
from gainkeeper.beast.operator_class import OperatorClass, is_beast_2
from gainkeeper.beast.selection import Member
from gainkeeper.beast.tree_scale import TreeScale
from gainkeeper.diagnostics.totals import odds_ratio
from gainkeeper.errors import quote, warning
from gainkeeper.gains.sums import total_gain
from gainkeeper.schemas.beast import BeastVersion
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorState

_SLIDE_PIVOT = 0.25
"""In units of H/√(2n − 1), for a tree of height H with n tips."""
_SCALER_PIVOT = 0.25
"""In units of 1/n."""
_SCALER_DOUBT = 3.0
_BACTRIAN_PIVOT = 0.35
"""A Bactrian kernel has no small moves, so it is bolder than the classic one of its size."""
_FEWEST_DATED_TIPS = 10
_SMALLEST_SPAN = 0.1
"""Of the tree's height. Dates closer than that hardly restrain a scaler."""

_CHAIN_ACCEPTANCE = 0.3
_CHAIN_ACCEPTANCE_ON_WEAK_DATA = 0.55
_WEAK_DIVERGENCE = 0.01
_FAR_ODDS = 2.5
_STRIDES = 200


class Pivots(NamedTuple):
    """The step at which half of the proposals are accepted: the likeliest, and its range."""

    middle: float
    low: float
    high: float


class Prospect(NamedTuple):
    """One operator on one tree, and the tuning that lies ahead of it."""

    member: Member
    known: OperatorClass
    operator: OperatorState
    tree: TreeScale
    proposals: int

    @property
    def pivots(self) -> Pivots | None:
        taxa, heights = self.tree.taxa, self.tree.heights
        kernel = _BACTRIAN_PIVOT if self.known.is_bactrian else 1
        if heights is None:
            return None
        if self.known.is_slide:
            unit = kernel * _SLIDE_PIVOT / sqrt(2 * taxa - 1)
            return Pivots(unit * heights.middle, unit * heights.low, unit * heights.high)
        if taxa < _FEWEST_DATED_TIPS or self.tree.span < _SMALLEST_SPAN * heights.middle:
            return None
        pivot = kernel * _SCALER_PIVOT / taxa
        return Pivots(pivot, pivot / _SCALER_DOUBT, pivot * _SCALER_DOUBT)

    @property
    def right_step(self) -> float | None:
        """An outbreak's tree is hardly taller than its dates span, and has short branches."""
        if (pivots := self.pivots) is None:
            return None
        pivot = pivots.low if self.has_weak_data else pivots.middle
        return pivot * (1 / self.operator.target_acceptance - 1)

    @property
    def is_open(self) -> bool:
        """Whether most of its tuning is still to come. If not, its counts say more."""
        return self._gain_to_come > self._gain(0, self.operator.tuning_proposals)

    @property
    def _gain_to_come(self) -> float:
        return self._gain(self.operator.tuning_proposals, self.proposals)

    def _gain(self, after: int, proposals: int) -> float:
        assert isinstance(self.operator.gain, Schedule)
        return total_gain(self.operator.gain, after, proposals)

    @property
    def has_weak_data(self) -> bool:
        """Then most changes of topology are accepted, as in an outbreak."""
        is_dated = self.tree.span > 0 and self.tree.taxa >= _FEWEST_DATED_TIPS
        return is_dated and (self.tree.divergence or 0) < _WEAK_DIVERGENCE

    def final_acceptance(self, pivot: float, *, stale: bool) -> float:
        """Follow the mean path of the step.

        Acceptance falls as pivot/(pivot + step), and up to half of the proposals fail inside the
        operator. For those BEAST 2 reuses the `logAlpha` of the step before, so that they count
        with the mean acceptance of the whole chain.
        """
        operator = self.operator
        borrowed = _CHAIN_ACCEPTANCE_ON_WEAK_DATA if self.has_weak_data else _CHAIN_ACCEPTANCE
        gain, step = self._gain_to_come, min(remedies.step_of(operator) / pivot, 1e100)
        for _ in range(_STRIDES):
            acceptance = 1 / (1 + step)
            seen = acceptance + stale * borrowed * (1 - acceptance) ** 2 / 2
            step *= exp(min(gain / _STRIDES, 1) * (seen - operator.target_acceptance))
        return min(max(1 / (1 + step), 1e-12), 1 - 1e-12)

    def side_off(self, pivots: Pivots, *, stale: bool) -> int:
        """1 or −1 if acceptance ends far above or below the target, wherever the pivot lies."""
        lowest, highest = (
            odds_ratio(self.final_acceptance(pivot, stale=stale), self.operator.target_acceptance)
            for pivot in (pivots.low, pivots.high)
        )
        return (lowest > _FAR_ODDS) - (highest < 1 / _FAR_ODDS)


def warn_of_prospects(prospects: list[Prospect], version: BeastVersion) -> Iterator[Finding]:
    """One finding for all operators that share a cause."""
    stale = is_beast_2(version)
    groups: dict[bool, list[tuple[Prospect, Pivots]]] = defaultdict(list)
    for prospect in prospects:
        is_slide, pivots = prospect.known.is_slide, prospect.pivots
        if pivots and (side := prospect.side_off(pivots, stale=stale)):
            misled = stale and side < 0 and (not is_slide or prospect.has_weak_data)
            if is_slide or misled:
                groups[misled].append((prospect, pivots))
    for misled, group in groups.items():
        first, keys = group[0][0].member, [prospect.member.key for prospect, _ in group]
        finding = warning(
            "stale_log_alpha" if misled else "short_reach",
            first.path,
            f"{_cause(*group[0], keys, version, misled=misled)} {_remedy(group, version)}",
        )
        yield about(first.element, finding, keys)


def _cause(
    prospect: Prospect, pivots: Pivots, keys: list[str], version: BeastVersion, *, misled: bool
) -> str:
    acceptance = prospect.final_acceptance(pivots.middle, stale=is_beast_2(version))
    outcome = "under 1%" if acceptance < 0.01 else f"about {acceptance:.0%}"
    text = (
        f"{remedies.listed(keys)} will probably end far off target, with {outcome} of proposals "
        f"accepted against {prospect.operator.target_acceptance:.0%}."
    )
    if misled:
        return (
            f"{text} Up to half of such proposals fail on this tree, and BEAST {version} tunes "
            "each of them on the `logAlpha` of the step before, which keeps the step too large."
        )
    heights, which = prospect.tree.heights, "The" if len(keys) == 1 else "The first one's"
    assert heights is not None
    return (
        f"{text} {which} tree is about {heights.middle:.2g} high, to judge by {heights.source}, "
        f"and BEAST's gain is too small to get far from the start, {prospect.operator.value:.3g}."
    )


def _remedy(group: list[tuple[Prospect, Pivots]], version: BeastVersion) -> str:
    settings = []
    for prospect, _ in group[: remedies.NAMED]:
        member, known, operator, *_ = prospect
        assert prospect.right_step is not None
        fixed = is_beast_2(version) and prospect.has_weak_data
        written = remedies.attributes(known, operator, prospect.right_step, fixed=fixed)
        settings.append(f"{written} on {quote(member.key)}")
    rest = ", and so on" if len(group) > len(settings) else ""
    return remedies.either_way(version, f"start a new run with {', '.join(settings)}{rest}")
