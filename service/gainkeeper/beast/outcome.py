"""How well each operator has tuned, by the counts in a state file."""

from collections.abc import Iterator

from gainkeeper.beast import remedies
from gainkeeper.beast.elements import about
from gainkeeper.beast.operator_class import CLASSIC_TARGET, OperatorClass, is_beast_2
from gainkeeper.beast.selection import Member
from gainkeeper.beast.state import Entry
from gainkeeper.diagnostics.operators import RunOutlook
from gainkeeper.diagnostics.totals import MANY_FAILED, check_totals, evidence, odds_if_off
from gainkeeper.errors import warning
from gainkeeper.schemas.beast import BeastVersion, StoredOperator
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorState

_HIGHEST_TARGET = 0.4
_RUNAWAY = 1e3
_BACTRIAN_POWER = 0.6
"""That kernel has no small moves, so its odds of acceptance fall faster than its step grows."""
_NEAR_ODDS = 10.0
"""A misled step within this has often converged, and would return from a better start."""
_WEAK_CHAIN = 0.45
"""Of the proposals that do not fail. Where more are accepted, BEAST 2 undoes a right step."""


def stored_operators(entries: list[Entry]) -> list[StoredOperator]:
    return [
        StoredOperator(
            id=entry.id,
            value=None if isinstance(entry.p, str) else entry.p,
            proposals=entry.accept + entry.reject,
            accepted=entry.accept,
            failed=entry.failed,
        )
        for entry in _distinct(entries)
    ]


def _distinct(entries: list[Entry]) -> Iterator[Entry]:
    """An operator that several samplers share is stored in each."""
    seen = set()
    for entry in _nested(entries):
        if not entry.has_id or entry.id not in seen:
            seen.add(entry.id)
            yield entry


def _nested(entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry
        yield from _nested(entry.operators)


def judge_alone(entries: list[Entry]) -> Iterator[Finding]:
    """Without the XML, no class is known."""
    remedy = f"Add the XML to get a better start for it, or run {remedies.TUNE} on the XML."
    for entry in _distinct(entries):
        if finding := _of_unknown_class(entry, ("state", entry.id), remedy):
            yield finding.model_copy(update={"operators": [entry.id]})


class Judge:
    """With the XML."""

    def __init__(self, entries: list[Entry], version: BeastVersion, outlook: RunOutlook) -> None:
        self._version, self._outlook = version, outlook
        evaluated = sum(entry.accept + entry.reject - entry.failed for entry in entries)
        self._has_weak_data = sum(entry.accept for entry in entries) > _WEAK_CHAIN * evaluated

    def of_unknown_class(self, member: Member, entry: Entry) -> Finding | None:
        remedy = remedies.either_way(self._version, "start a new run with another step for it")
        finding = _of_unknown_class(entry, member.path, remedy)
        return finding and about(member.element, finding, [member.key])

    def of_known_class(
        self,
        member: Member,
        known: OperatorClass,
        start: OperatorState,
        now: OperatorState,
        likely_step: float | None,
    ) -> Finding | None:
        finding = check_totals(now, self._outlook, member.path)
        if finding is None or finding.severity == "info":
            return finding and about(member.element, finding, [member.key])
        odds = odds_if_off(now.tuning_accepted, now.tuning_proposals, now.target_acceptance)
        assert odds is not None
        is_misled = is_beast_2(self._version) and now.failed >= MANY_FAILED * now.proposals
        power = _BACTRIAN_POWER if known.is_bactrian and odds < 1 else 1
        parts, right = [finding.message], odds**power * remedies.step_of(now)
        if is_misled:
            parts.append(
                f"BEAST {self._version} tunes a failed proposal on the `logAlpha` of the step "
                "before, which keeps the step too large."
            )
        ran_away = odds < 1 and remedies.step_of(now) > _RUNAWAY * remedies.step_of(start)
        if ran_away:
            parts.append(f"The value has run away, from {start.value:.3g} to {now.value:.3g}.")
            right = likely_step or remedies.step_of(start)
        is_undone = is_misled and (ran_away or self._has_weak_data or 1 / _NEAR_ODDS <= odds < 1)
        written = remedies.attributes(known, now, right, fixed=is_undone)
        parts.append(remedies.either_way(self._version, f"start a new run with {written}"))
        finding = finding.model_copy(update={"message": " ".join(parts)})
        return about(member.element, finding, [member.key])


def _of_unknown_class(entry: Entry, path: FieldPath, remedy: str) -> Finding | None:
    """Only if it is off every target that BEAST's operators have."""
    accepted = entry.accept_for_correction
    proposals = accepted + entry.reject_for_correction
    is_slice = entry.reject == 0
    nearest = min(max(accepted / max(proposals, 1), CLASSIC_TARGET), _HIGHEST_TARGET)
    has_step = not isinstance(entry.p, str) and entry.p != 0
    if not has_step or is_slice or not odds_if_off(accepted, proposals, nearest):
        return None
    failed = entry.failed / max(entry.accept + entry.reject, 1)
    targets = f"{CLASSIC_TARGET:.0%} to {_HIGHEST_TARGET:.0%}, by its class"
    return warning("off_target", path, f"{evidence(accepted, proposals, failed, targets)} {remedy}")
