"""What BEAST restores from a state file, as a snapshot."""

from collections.abc import Iterator

from gainkeeper.beast.document import Document
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.beast.state import Entry
from gainkeeper.errors import error, invalid, quote, warning
from gainkeeper.operators import scales
from gainkeeper.schemas import limits
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot

_UNNAMED = "unknown"


def warn_of_losses(document: Document, selection: Selection, start: Snapshot) -> None:
    kept = [member for member in selection.restorable if member.element.id]
    reached = set(kept)
    for member in kept:  # It grows: a sampler restores its children by position, id or not.
        kept += (child for child in member.children if child not in reached)
        reached.update(member.children)
    for index, member in enumerate(selection.members):
        if member in reached:
            continue
        if member.element.id is None:
            cause, remedy = "it has no id", "Give it one."
        elif member.schedule is not selection.schedule:
            cause = "it is declared only inside a subschedule"
            remedy = "Declare it in the `<run>`, and match it with `operatorPattern`."
        else:
            cause, remedy = "its sampler has no id", "Give the sampler one."
        lost = "counts" if start.operators[member.key].value is None else "tuning and counts"
        message = (
            f"BEAST cannot restore this operator, because {cause}: "
            f"each resume resets its {lost}. {remedy}"
        )
        document.note(member.element, warning("not_restored", ("operators", index), message))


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
    stored = dict.fromkeys(entry.id for entry in entries)
    for member in selection.restorable:
        if member.element.id and member.key not in stored:
            message = f"The state file lacks {quote(member.key)}, so it starts afresh."
            document.note(member.element, warning("not_in_state", ("state",), message))
    declared = {_UNNAMED, *(member.key for member in selection.members)}
    for key in [key for key in stored if key not in declared][: limits.FINDINGS]:
        message = f"The state file has {quote(key)}, but this run does not, so it is dropped."
        document.note(selection.chain, warning("not_in_analysis", ("state",), message))


def _with_children(pairs: list[tuple[Member, Entry]]) -> Iterator[tuple[Member, Entry]]:
    for member, entry in pairs:
        yield member, entry
        if children := member.children:
            if len(children) != len(entry.operators):  # From 2.7.7, BEAST drops the weightless.
                children = [child for child in children if child.weight > 0]
            if len(children) != len(entry.operators):
                message = (
                    f"The sampler {quote(member.key)} has {len(member.children)} operators, but "
                    f"{len(entry.operators)} in the state file. BEAST cannot resume: restore them."
                )
                raise invalid("state_mismatch", ("state",), message)
            yield from _with_children(list(zip(children, entry.operators, strict=True)))


def _restored(
    document: Document, member: Member, operator: OperatorState, entry: Entry
) -> OperatorState:
    operator = operator.replace(
        proposals=entry.accept + entry.reject,
        accepted=entry.accept,
        tuning_proposals=entry.accept_for_correction + entry.reject_for_correction,
        tuning_accepted=entry.accept_for_correction,
    )
    path = ("state", member.key)
    if entry.accept_for_correction > entry.accept or entry.reject_for_correction > entry.reject:
        message = "`acceptFC` or `rejectFC` exceeds its total. Send the file as BEAST wrote it."
        document.note(member.element, error("invalid_value", path, message))
    if operator.value is None:
        return operator
    domain = scales.domain_of(operator)
    if (
        isinstance(entry.p, str)
        or not scales.lies_on(operator.scale, entry.p)
        or (domain.stays_positive and entry.p <= 0)
    ):
        message = (
            f"The state file gives this operator the value {entry.p}, from which it can never "
            f"tune. Set its `p` there to a sound one, such as {operator.value:g}."
        )
        document.note(member.element, error("start_cannot_tune", (*path, "p"), message))
        return operator
    if (value := scales.clamp(domain, entry.p)) != entry.p:
        message = f"The stored value {entry.p:g} lies past a bound, so it resumes at {value:.10g}."
        document.note(member.element, warning("start_out_of_bounds", (*path, "p"), message))
    return operator.replace(value=value)
