"""A configuration's findings, told to someone who has only the XML."""

from collections.abc import Mapping

from gainkeeper.beast.classes import OperatorClass
from gainkeeper.beast.elements import at
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.schemas.beast import BeastVersion
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.operators import OperatorView

_INPUTS = {"gain_exponent": "gainExponent", "planned_steps": "chainLength"}


def member_of(finding: Finding, selection: Selection) -> Member | None:
    match finding.location:
        case ("operators", int(index), *_):
            return selection.members[index]
    return None


def located(
    finding: Finding, selection: Selection, classes: Mapping[Member, OperatorClass]
) -> Finding:
    """At the element that its field came from."""
    if member := member_of(finding, selection):
        return at(member.element.line, with_input_names(finding, classes.get(member)))
    element = selection.schedule if finding.location[:1] == ("schedule",) else selection.chain
    return at(element.line, with_input_names(finding))


def with_input_names(finding: Finding, operator: OperatorClass | None = None) -> Finding:
    inputs = _INPUTS | ({"optimize": operator.switch} if operator and operator.switch else {})
    message = finding.message
    for field, name in inputs.items():
        message = message.replace(f"`{field}`", f"`{name}`")
    return finding.model_copy(update={"message": message})


def with_slide_remedy(finding: Finding, slide: OperatorView, version: BeastVersion) -> Finding:
    """A configuration's remedies for a short reach are fields that the XML does not have."""
    assert slide.reach is not None
    other_gain = (
        'give it gainExponent="0.6"'
        if version == "3"
        else f'give the schedule transform="sqrt", as BEAST {version} has no `gainExponent`'
    )
    message = (
        f"Under the gain 1/n a poor start stays poor: in {slide.reach.steps:,} steps this slide's "
        f"`size` can go from {slide.value:.3g} down to {slide.reach.lowest:.3g} or up to "
        f"{slide.reach.highest:.3g}. Start it near 0.35 × tree height / √(2 × taxa), where it "
        f"settles, or {other_gain}."
    )
    return finding.model_copy(update={"message": message})
