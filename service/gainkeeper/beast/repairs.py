"""Operators of BEAST 2.7 that do not keep the posterior, and the edits that repair them.

tests/beast/test_exactness.py runs every core class on a prior with known moments, in BEAST 2.7.3.
The releases that fix a class are taken from the history of BEAST's source.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from gainkeeper.beast.classes import classes_among
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element
from gainkeeper.beast.schedules import BACTRIAN
from gainkeeper.beast.selection import Member, Selection

Release = tuple[int, ...]

_EXCHANGE = "beast.base.inference.operator.kernel.BactrianDeltaExchangeOperator"
_SCALER = "beast.base.evolution.operator.ScaleOperator"


class Edit(NamedTuple):
    element: Element
    attributes: Mapping[str, str | None] | None
    """Their new values, where None removes one. None for all removes the element."""


class Repair(NamedTuple):
    operator: Member
    problem: str
    """What is wrong, as a sentence without the operator's name."""
    remedy: str
    """What the edits do, as an order to a reader."""
    edits: list[Edit]
    fixed_in: Release | None = None
    """The first release that needs no repair, if there is one."""


def repairs(document: Document, selection: Selection, release: Release = (2, 7)) -> list[Repair]:
    """Without a release, the repairs that any 2.7 may need."""
    replacing = BACTRIAN in document.class_names(selection.schedule)
    inside = {child for member in selection.members for child in member.children}
    found = []
    for member in selection.members:
        known = next(iter(classes_among(document.class_names(member.element))), None)
        if known is None or known.type is None:  # A package's class is its own code.
            continue
        if "2.7" not in known.versions or not (member.share or member in inside):
            continue
        name = (known.bactrian() if replacing and member.in_run else known).short_name
        repair = _REPAIRS[name](document, selection, member) if name in _REPAIRS else None
        if repair and (repair.fixed_in is None or release < repair.fixed_in):
            found.append(repair)
    return found


def _epoch_flex(document: Document, selection: Selection, member: Member) -> Repair | None:
    problem = "Its Hastings ratio is wrong, which makes trees too tall."
    return Repair(member, problem, *_disabling(document, selection, member), (2, 7, 7))


def _element_wise(document: Document, selection: Selection, member: Member) -> Repair | None:
    if document.values(member.element).get("elementWise", "").lower() != "true":
        return None
    problem = "With `elementWise`, it writes each new value to the first element."
    return Repair(member, problem, *_disabling(document, selection, member), (2, 7, 6))


def _stretch(document: Document, _selection: Selection, member: Member) -> Repair | None:
    edits = [edit for _, edit in _removals(document, member.element, "meanRate")]
    problem = "With `meanRate`, its Hastings ratio is wrong, which makes trees too tall."
    return Repair(member, problem, "Remove its `meanRate`.", edits) if edits else None


def _multivariate(document: Document, selection: Selection, member: Member) -> Repair | None:
    edits, left = [], 0
    for transform, removal in _removals(document, member.element, "transformations"):
        moved = list(_removals(document, transform, "f"))
        is_exact = (document.spec(transform) or "").endswith("$LogTransform")
        trees = [edit for element, edit in moved if _is_tree(document, element) and not is_exact]
        edits += [removal] if trees and len(trees) == len(moved) else trees
        left += len(moved) - len(trees)
    if not edits:
        return None
    problem = "It scales a tree without the Jacobian, which makes trees too short."
    if not left:
        return Repair(member, problem, *_disabling(document, selection, member))
    return Repair(member, problem, "Take the tree out of it.", edits)


def _exchange(document: Document, _selection: Selection, member: Member) -> Repair | None:
    given = [document.values(member.element).get("weightvector", "").partition("@")[0]]
    for vector in document.objects(member.element, "weightvector"):
        given += [vector.text, document.values(vector).get("value", "")]
    if len(set(" ".join(given).split()) - {"0"}) < 2:
        return None
    problem = "With unequal numbers in `weightvector`, its proposal is not symmetric."
    edit = Edit(member.element, {"spec": _EXCHANGE})
    return Repair(member, problem, "Make it a BactrianDeltaExchangeOperator.", [edit], (2, 7, 8))


def _off_values(document: Document, selection: Selection, member: Member) -> Repair | None:
    problem = "Its Hastings ratio leaves out the density of the new value."
    values = member.element.attributes.get("values")
    if values is None or member.element.children:
        return Repair(member, problem, *_disabling(document, selection, member))
    unused = dict.fromkeys(("values", "indicators", "dist", "all"))
    edit = Edit(member.element, {**unused, "spec": _SCALER, "parameter": values})
    return Repair(member, problem, "Make it a ScaleOperator on the same values.", [edit])


_REPAIRS: dict[str, Callable[[Document, Selection, Member], Repair | None]] = {
    "AdaptableVarianceMultivariateNormalOperator": _multivariate,
    "BactrianUpDownOperator": _element_wise,
    "DeltaExchangeOperator": _exchange,
    "EpochFlexOperator": _epoch_flex,
    "SampleOffValues": _off_values,
    "TreeStretchOperator": _stretch,
}


def _is_tree(document: Document, element: Element) -> bool:
    """The operator takes only trees and real parameters."""
    return not (document.spec(element) or element.tag).lower().endswith("parameter")


def _disabling(document: Document, selection: Selection, member: Member) -> tuple[str, list[Edit]]:
    """A sampler ignores the weights of its operators, so there the operator must go."""
    holders = [holder for holder in selection.members if member in holder.children]
    if not holders:
        return "Set its weight to 0.", [Edit(member.element, {"weight": "0"})]
    edits = [Edit(h.element, {"weight": "0"}) for h in holders if h.children == [member]]
    for parent in (selection.chain, *(h.element for h in holders if h.children != [member])):
        listed = _removals(document, parent, "operator")
        edits += [edit for element, edit in listed if element is member.element]
    return "Remove it.", edits


def _removals(document: Document, parent: Element, role: str) -> Iterator[tuple[Element, Edit]]:
    """Each element that an input holds, with the edit that takes it out of that input."""
    edits = [Edit(child, None) for child in parent.children if child.role == role]
    if parent.attributes.get(role, "").startswith("@"):
        edits.insert(0, Edit(parent, {role: None}))
    return zip(document.objects(parent, role), edits, strict=True)
