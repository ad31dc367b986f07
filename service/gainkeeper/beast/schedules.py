"""From the inputs of an operator schedule to a configuration's `schedule`."""

from typing import Any

from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element
from gainkeeper.beast.messages import with_input_names
from gainkeeper.errors import RefusalError, error, info, moved, quote, suggest
from gainkeeper.operators.config import FALLBACK_EXPONENT
from gainkeeper.runs.config import load, read_config
from gainkeeper.schemas.beast import BeastVersion
from gainkeeper.schemas.findings import FieldPath, Finding

Fields = dict[str, Any]

BACTRIAN = "beast.base.evolution.operator.kernel.BactrianOperatorSchedule"
_CLASSES = {"beast.core.OperatorSchedule", "beast.base.inference.OperatorSchedule", BACTRIAN}
_INPUTS = (
    *("transform", "gainExponent", "autoOptimize", "autoOptimizeDelay", "detailedRejection"),
    *("operator", "subschedule", "weight", "weightIsPercentage", "operatorPattern"),
)
_DELAY = 10_000


def read_schedule(document: Document, element: Element, version: BeastVersion) -> Fields:
    _check_class_and_inputs(document, element)
    delay = document.whole(element, "autoOptimizeDelay")
    fields: Fields = {
        "auto_optimize": document.boolean(element, "autoOptimize", default=True),
        "auto_optimize_delay": _DELAY if delay is None else max(delay, 0),
        "transform": document.values(element).get("transform", "none"),
    }
    fields |= read_exponent(document, element, version, ("schedule",))
    check_gain(document, element, fields, ("schedule",))
    if version != "3" and fields["transform"] == "none":
        fields["gain_exponent"] = FALLBACK_EXPONENT  # No class has an exponent of its own yet.
    return fields


def read_exponent(
    document: Document, element: Element, version: BeastVersion, path: FieldPath
) -> Fields:
    """Schedules and operators both have this input."""
    exponent = document.number(element, "gainExponent")
    if exponent is None:
        return {}
    if version != "3":
        document.note(element, too_new("gainExponent", version, (*path, "gain_exponent")))
    return {"gain_exponent": exponent}


def check_gain(document: Document, element: Element, fields: Fields, path: FieldPath) -> None:
    """BEAST also checks the settings that no tuned operator ends up with."""
    try:
        load(read_config({"schedule": fields}))
    except RefusalError as refusal:
        for finding in map(with_input_names, refusal.findings):
            document.note(element, moved(finding, (*path, *finding.location[1:])))


def too_new(name: str, version: BeastVersion, path: FieldPath) -> Finding:
    message = (
        f"BEAST {version} has no `{name}` and refuses the file. "
        "Remove it, or give 3 as the BEAST version."
    )
    return error("not_in_this_version", path, message)


def _check_class_and_inputs(document: Document, element: Element) -> None:
    if document.spec(element) and _CLASSES.isdisjoint(document.class_names(element)):
        message = (
            f"The schedule {quote(document.spec(element))} is none of BEAST's own. "
            "The other findings say what BEAST's own schedule would do."
        )
        document.note(element, info("unknown_schedule", ("schedule",), message))
        return
    for name in [name for name in document.values(element) if name not in _INPUTS][:10]:
        message = f"A schedule has no input {quote(name)}. {suggest(name, _INPUTS)}"
        document.note(element, error("unknown_field", ("schedule",), message))
