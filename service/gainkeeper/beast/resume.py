"""What BEAST restores from a state file, as a snapshot."""

from collections.abc import Iterator

from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import about
from gainkeeper.beast.remedies import listed
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.beast.state import Entry
from gainkeeper.errors import error, info, invalid, quote, warning
from gainkeeper.operators import scales
from gainkeeper.operators.stages import is_tunable
from gainkeeper.schemas import limits
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot

_NO_ID = "the id is missing", "Give each an `id`."
_IN_SUBSCHEDULE = (
    "only a subschedule declares it",
    "Declare each in the `<run>`, and match it with `operatorPattern`.",
)
_SAMPLER_WITHOUT_ID = "the sampler's id is missing", "Give the sampler an `id`."


def note_losses(
    document: Document, selection: Selection, start: Snapshot, *, resumed: bool
) -> None:
    """Only a resume loses anything, so before one this is an info."""
    kept = [member for member in selection.restorable if member.element.id]
    reached = set(kept)
    for member in kept:  # It grows: a sampler restores its children by position, id or not.
        kept += (child for child in member.children if child not in reached)
        reached.update(member.children)
    losers: dict[tuple[str, str], list[Member]] = {}
    for member in selection.members:
        if member in reached or not member.use or not is_tunable(start.operators[member.key]):
            continue
        cause = _SAMPLER_WITHOUT_ID if member.schedule is selection.schedule else _IN_SUBSCHEDULE
        losers.setdefault(cause if member.element.id else _NO_ID, []).append(member)
    for (reason, remedy), members in losers.items():
        keys = [member.key for member in members]
        message = f"Each resume resets the tuning of {listed(keys)}, because {reason}. {remedy}"
        finding = (warning if resumed else info)("not_restored", members[0].path, message)
        document.findings.append(about(members[0].element, finding, keys))


def entries_of(selection: Selection, entries: list[Entry]) -> dict[Member, Entry]:
    """With those that BEAST stores but cannot restore, where their order tells them apart."""
    by_id = {member.element.id: member for member in selection.members}
    pairs = [(by_id[entry.id], entry) for entry in entries if entry.id in by_id]
    members = [member for member in selection.restorable if not member.element.id]
    unnamed = [entry for entry in entries if entry.id not in by_id and not entry.has_id]
    if len(members) == len(unnamed) and not selection.subschedules:
        pairs += zip(members, unnamed, strict=True)
    return dict(_with_children(pairs))


def restore(
    document: Document, selection: Selection, start: Snapshot, entries: list[Entry]
) -> Snapshot:
    by_id = {member.element.id: member for member in selection.restorable}
    matched = [(by_id[entry.id], entry) for entry in entries if entry.id in by_id]
    if not matched and any(by_id):
        message = "No operator in the state file is in the XML. Send the files of one analysis."
        raise invalid("state_mismatch", ("state",), message)
    _warn_of_differences(document, selection, entries)
    operators = dict(start.operators)
    for member, entry in dict(_with_children(matched)).items():
        operators[member.key] = _restored(document, member, operators[member.key], entry)
    # BEAST does not store its delay counter. It takes the sum of these counts, tunable or not.
    steps = sum(entry.accept + entry.reject for _, entry in matched)
    return start.replace(operators=operators, steps=steps, delay_count=steps)


def _warn_of_differences(document: Document, selection: Selection, entries: list[Entry]) -> None:
    stored = dict.fromkeys(entry.id for entry in entries if entry.has_id)
    for member in selection.restorable:
        if member.element.id and member.key not in stored:
            message = f"The state file lacks {quote(member.key)}, so it starts again from the XML."
            document.note(member.element, warning("not_in_state", ("state",), message))
    declared = {member.key for member in selection.members}
    for key in [key for key in stored if key not in declared][: limits.FINDINGS]:
        message = f"The state file has {quote(key)}, but this run does not, so it is dropped."
        document.note(selection.chain, warning("not_in_analysis", ("state",), message))


def _with_children(pairs: list[tuple[Member, Entry]]) -> Iterator[tuple[Member, Entry]]:
    for member, entry in pairs:
        yield member, entry
        if not member.is_sampler:  # A wrapper need not store its operators.
            inside = {child.element.id: child for child in member.children}
            yield from ((inside[e.id], e) for e in entry.operators if e.id in inside)
        elif children := member.children:
            if len(children) != len(entry.operators):  # From 2.7.7, BEAST drops the weightless.
                children = [child for child in children if child.weight > 0]
            if len(children) != len(entry.operators):
                message = (
                    f"The sampler {quote(member.key)} has {len(member.children)} operators, but "
                    f"{len(entry.operators)} in the state file. BEAST cannot resume: restore them."
                )
                raise invalid("state_mismatch", ("state",), message)
            yield from _with_children(list(zip(children, entry.operators, strict=True)))


def with_entry(operator: OperatorState, entry: Entry) -> OperatorState:
    """It keeps its own value if the entry's could never tune."""
    operator = operator.replace(
        proposals=entry.accept + entry.reject,
        accepted=entry.accept,
        failed=entry.failed,
        tuning_proposals=entry.accept_for_correction + entry.reject_for_correction,
        tuning_accepted=entry.accept_for_correction,
    )
    if operator.value is None or isinstance(entry.p, str) or not _can_tune(operator, entry.p):
        return operator
    # Bounds against a runaway are ours alone, so they move with a value that BEAST let run away.
    ours = scales.runaway_bounds(operator.scale, operator.value)
    wider = scales.runaway_bounds(operator.scale, entry.p)
    if operator.lower == ours[0] and entry.p < ours[0]:
        operator = operator.replace(lower=wider[0])
    if operator.upper == ours[1] and entry.p > ours[1]:
        operator = operator.replace(upper=wider[1])
    return operator.replace(value=scales.clamp(scales.domain_of(operator), entry.p))


def _can_tune(operator: OperatorState, value: float) -> bool:
    must_be_positive = scales.domain_of(operator).stays_positive
    return scales.lies_on(operator.scale, value) and (value > 0 or not must_be_positive)


def _restored(
    document: Document, member: Member, start: OperatorState, entry: Entry
) -> OperatorState:
    operator, path = with_entry(start, entry), ("state", member.key, "p")
    if start.value is None or (start.type is None and entry.p == "NaN"):
        return operator  # Not every release of a package stores its value.
    if isinstance(entry.p, str) or not _can_tune(start, entry.p):
        message = (
            f"The state file gives this operator the value {entry.p}, from which it can never "
            f"tune. Set its `p` there to a valid one, such as {start.value:g}."
        )
        document.note(member.element, error("start_cannot_tune", path, message))
    elif operator.value != entry.p:
        message = (
            f"The stored value {entry.p:g} lies past the operator's bound, so it resumes at "
            f"{operator.value:.10g}."
        )
        document.note(member.element, warning("start_out_of_bounds", path, message))
    return operator
