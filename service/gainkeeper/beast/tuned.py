"""The user's analysis with a run's weights and sizes in it, for stock BEAST."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import floor, fsum, log10
from statistics import fmean, median_low
from typing import NamedTuple

from gainkeeper.beast.classes import classes_among
from gainkeeper.beast.document import Document
from gainkeeper.beast.operator_class import OperatorClass
from gainkeeper.beast.repairs import Edit
from gainkeeper.beast.schedules import BACTRIAN
from gainkeeper.beast.selection import Member
from gainkeeper.beast.source import Source
from gainkeeper.errors import invalid, quote
from gainkeeper.operators.types import INTEGER_FLOOR
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.weights.views import probabilities

_SETTLED_PROPOSALS = 500
_NEVER_FAIL = ("BactrianNodeOperator", "BactrianIntervalOperator")
_FAIL_ONLY_AT_BOUNDS = ("BactrianScaleOperator", "BactrianRandomWalkOperator")
_REFLECTING = "TipDatesRandomWalker"
"""Stock BEAST reflects a date at the parent's. That is not exact for a wide window, so it keeps
the size that its author gave it."""


class Change(NamedTuple):
    operator: Member
    """The first of them, if a plate makes several."""
    attributes: dict[str, str]


def tuned_analysis(source: Source, run: Snapshot) -> tuple[bytes, list[Change]]:
    """The weights keep their total. Operators that a plate makes share theirs."""
    copies: dict[int | None, list[Member]] = defaultdict(list)
    for member in source.selection.members:
        if member.key in run.operators:
            copies[source.place_of(member.element)].append(member)
        elif member.element.id and member.share:
            message = f"The run has no operator {quote(member.key)}. Give the analysis that it ran."
            raise invalid("state_mismatch", ("xml",), message)
    copies.pop(None, None)

    weights = _weights(source, run)
    changes = []
    for members in copies.values():
        attributes = _size(source, members[0], [run.operators[m.key] for m in members])
        if members[0] in weights:
            attributes["weight"] = _rounded(fmean(weights.get(m, 0) for m in members))
            if "dimensional" in source.document.values(members[0].element):
                attributes["dimensional"] = "false"
        if attributes:
            changes.append(Change(members[0], attributes))
    edits = [Edit(change.operator.element, change.attributes) for change in changes]
    return source.edited([*edits, *_subschedules(source, weights)]), changes


def beyond_repair(source: Source) -> list[Member]:
    """Operators that only a live run can make exact."""
    document = source.document
    return [
        member
        for member in source.selection.members
        if any(
            _REFLECTING in known.name
            for known in classes_among(document.class_names(member.element))
        )
    ]


def _weights(source: Source, run: Snapshot) -> dict[Member, float]:
    """An operator in several subschedules gets an equal part from each."""
    selection, tuned = source.selection, probabilities(run.weights) if run.weights else {}
    total = fsum(member.share or 0 for member in selection.members)
    parts = Counter(member for members in selection.groups.values() for member in members)
    return {
        member: total * tuned[member.key] / max(parts[member], 1)
        for member in selection.members
        if member.share and member.key in tuned
    }


def _subschedules(source: Source, weights: dict[Member, float]) -> Iterator[Edit]:
    for subschedule, members in source.selection.groups.items() if weights else ():
        total = fsum(weights.get(member, member.share or 0) for member in members)
        yield Edit(subschedule, {"weight": _rounded(total), "weightIsPercentage": None})


def _size(source: Source, member: Member, tuned: Sequence[OperatorState]) -> dict[str, str]:
    document, first = source.document, tuned[0]
    classes = (
        c for c in classes_among(document.class_names(member.element)) if "2.7" in c.versions
    )
    known, values = next(classes, None), [state.value for state in tuned if state.value]
    if not (known and known.value_inputs and values) or _REFLECTING in known.name:
        return {}
    if min(state.tuning_proposals for state in tuned) < _SETTLED_PROPOSALS:
        return {}
    given = [name for name in known.value_inputs if name in document.values(member.element)]
    value = median_low(values)
    if (first.lower or 0) >= INTEGER_FLOOR and "delta" in known.value_inputs:
        value = floor(value + 0.5)  # BEAST wants a whole start for a step on whole numbers.
    size = {(given or known.value_inputs)[-1]: _rounded(value)}
    running = known
    if member.in_run and BACTRIAN in document.class_names(source.selection.schedule):
        running = known.replacement or known
    if (
        known.switch
        and max(values) < 2 * min(values)
        and _would_undo(document, member, running, first)
    ):
        size[known.switch] = "false"
    return size


def _would_undo(
    document: Document, member: Member, known: OperatorClass, tuned: OperatorState
) -> bool:
    """BEAST 2 may aim at another target, and it tunes a failed proposal on a stale `logAlpha`."""
    if tuned.scale == "identity":
        return False  # The multivariate operator learns its covariance anew, and the size with it.
    if known.target("2.7") != tuned.target_acceptance:
        return True
    parameters = document.objects(member.element, "parameter")
    if known.short_name in _FAIL_ONLY_AT_BOUNDS and parameters:
        open_ends = ("Infinity", "-Infinity", *(("0", "0.0") if "Scale" in known.name else ()))
        bounds = (document.values(parameters[0]).get(end, "Infinity") for end in ("lower", "upper"))
        return any(bound not in open_ends for bound in bounds)
    return known.short_name not in _NEVER_FAIL


def _rounded(value: float) -> str:
    """To three digits. A scaler just below 1 keeps three of its distance from 1."""
    size = 1 - value if 0.9 < value < 1 else value
    return f"{round(value, 2 - floor(log10(size or 1))):.12g}"
