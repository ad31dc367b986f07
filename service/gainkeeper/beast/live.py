"""The copy of an analysis that BEAST runs while the service tunes it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gainkeeper.beast.elements import refusal_at
from gainkeeper.beast.repairs import Edit
from gainkeeper.beast.schedules import BACTRIAN
from gainkeeper.beast.source import Source, attribute
from gainkeeper.errors import quote
from gainkeeper.operators.types import full_type_name

_SCHEDULE = "gainkeeper.ServiceSchedule"
_REPLACEABLE = {_SCHEDULE, BACTRIAN, "beast.base.inference.OperatorSchedule"}
_UNIFORM_STEPS = (
    "beast.base.evolution.operator.ScaleOperator",
    "beast.base.inference.operator.DeltaExchangeOperator",
    "beast.base.inference.operator.RealRandomWalkOperator",
    "beast.base.inference.operator.UpDownOperator",
    "TipDatesRandomWalker",
    "TipDatesScaler",
)
_TARGETS = {full_type_name(name, ()): 0.4 for name in _UNIFORM_STEPS}
"""A uniform step along one line mixes best near 0.4 (Yang and Rodríguez, PNAS 2013)."""


def live_analysis(
    source: Source, settings: Mapping[str, str | None], edits: Iterable[Edit] = ()
) -> bytes:
    """`settings` are inputs of the service's schedule."""
    document, selection = source.document, source.selection
    _require_plain_chain(source)
    inputs = {"spec": _SCHEDULE, "targets": json.dumps(_TARGETS), **settings}
    if BACTRIAN in document.class_names(selection.schedule):
        inputs["bactrian"] = "true"
    named = [
        Edit(member.element, {"id": member.key})
        for member in selection.members
        if member.element.id is None and source.is_written_once(member.element)
    ]
    if document.objects(selection.chain, "operatorschedule"):
        return source.edited([*edits, *named, Edit(selection.schedule, inputs)])
    written = "".join(attribute(name, value) for name, value in inputs.items() if value)
    return source.edited([*edits, *named], f"<operatorschedule{written}/>")


def as_pilot(source: Source, steps: int, folder: Path) -> Iterator[Edit]:
    """A chain that writes nothing outside the folder, and next to nothing there."""
    document, chain = source.document, source.selection.chain
    yield Edit(chain, {"chainLength": str(steps), "storeEvery": str(steps)})
    for index, logger in enumerate(document.objects(chain, "logger")):
        yield Edit(logger, {"logEvery": str(steps)})
        if document.values(logger).get("fileName"):
            yield Edit(logger, {"fileName": str(folder / f"{index}.log")})


def _require_plain_chain(source: Source) -> None:
    document, schedule = source.document, source.selection.schedule
    if "beast.base.inference.MCMC" not in document.class_names(document.run):
        message = (
            f"The run's class is {quote(document.spec(document.run))}. Only BEAST 2.7's own MCMC "
            "can be tuned live: tune the analysis as that, and copy the operators over."
        )
        raise refusal_at(document.run.line, "cannot_tune", message)
    if document.spec(schedule) and _REPLACEABLE.isdisjoint(document.class_names(schedule)):
        message = (
            f"The schedule {quote(document.spec(schedule))} may pick operators by rules of its "
            "own, which tuning would replace. Remove it to use BEAST's."
        )
        raise refusal_at(schedule.line, "cannot_tune", message)
