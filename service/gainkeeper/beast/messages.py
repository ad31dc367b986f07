"""A configuration's findings, told to someone who has only the XML."""

from collections.abc import Mapping

from gainkeeper.beast.elements import at
from gainkeeper.beast.operator_class import OperatorClass
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.schemas.findings import Finding

_WORDS = {
    "`gain_exponent`": "`gainExponent`",
    "`planned_steps`": "`chainLength`",
    "Shorten the delay": "Lower `autoOptimizeDelay`",
    "tune for longer": "raise `chainLength`",
    "lengthen the run": "raise `chainLength`",
}
_SWITCH_OFF = ", or set `optimize` to false"


def _member_of(finding: Finding, selection: Selection) -> Member | None:
    match finding.location:
        case ("operators", int(index), *_):
            return selection.members[index]
    return None


def located(
    finding: Finding, selection: Selection, classes: Mapping[Member, OperatorClass]
) -> Finding:
    """At the element that its field came from."""
    if member := _member_of(finding, selection):
        return at(member.element.line, with_input_names(finding, classes.get(member)))
    element = selection.schedule if finding.location[:1] == ("schedule",) else selection.chain
    return at(element.line, with_input_names(finding))


def with_input_names(finding: Finding, operator: OperatorClass | None = None) -> Finding:
    switch_off = f', or write {operator.switch}="false"' if operator and operator.switch else ""
    message = finding.message
    for ours, theirs in (_WORDS | {_SWITCH_OFF: switch_off}).items():
        message = message.replace(ours, theirs)
    return finding.model_copy(update={"message": message})
