"""From a configuration to a run's first state, with all its errors found at once."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from gainkeeper.errors import RefusalError, duplicate_id, error, moved, refuse_errors
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.operators import extensions
from gainkeeper.operators.config import check_gain_settings, resolve
from gainkeeper.operators.reach import check_delay, check_reach, horizon_of
from gainkeeper.runs.state import Run, require_storable, too_large
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import ScheduleSettings
from gainkeeper.schemas.runs import SECTIONS, RunConfig, Snapshot
from gainkeeper.validation import decode, explain
from gainkeeper.weights import config as weights


class Loaded(NamedTuple):
    config: RunConfig
    state: Snapshot
    findings: list[Finding]


def read_config(document: Any) -> RunConfig:
    """Validate decoded JSON. A refusal also lists what is wrong with the well-formed rest."""
    try:
        return RunConfig.model_validate(document)
    except ValidationError as failure:
        findings = explain(RunConfig, document, failure)
    if len(findings) < limits.FINDINGS:
        reported = [finding.location for finding in findings]
        findings += (
            finding
            for finding in _errors_in_remainder(document)
            if not any(_covers(finding.location, path) for path in reported)
        )
    raise RefusalError(422, *findings)


def parse_config(body: bytes) -> RunConfig:
    return read_config(decode(body))


def _covers(field: FieldPath, path: FieldPath) -> bool:
    """Whether the path is the field, or lies in one of its items."""
    return path[: len(field)] == field and all(isinstance(s, int) for s in path[len(field) :][:1])


def load(config: RunConfig) -> Loaded:
    findings: list[Finding] = []
    state = _resolve(config, findings)
    refuse_errors(findings)
    require_storable(state)
    return Loaded(config, state, findings)


def _resolve(config: RunConfig, findings: list[Finding]) -> Snapshot:
    findings += check_gain_settings(config.schedule, ("schedule",))
    sections: dict[str, Any] = {section: {} for section in SECTIONS}
    numbers = 0
    for section in SECTIONS:
        for index, part in enumerate(getattr(config, section)):
            path = (section, index)
            if part.id in sections[section]:
                findings.append(duplicate_id(part.id, path))
            if section == "operators":
                state = resolve(part, config.schedule, path, findings)
                numbers += extensions.stored_numbers(state)
            else:
                state = ESTIMATORS[section].init(part, path, findings)
                numbers += ESTIMATORS[section].stored_numbers(state)
            if numbers > limits.STORED_NUMBERS:  # Before a short body fills the memory.
                raise too_large()
            sections[section][part.id] = state
    if config.operators and not any(operator.weight for operator in config.operators):
        message = "Every weight is 0, so no operator is ever picked. Give one a weight above 0."
        findings.append(error("invalid_value", ("operators", 0, "weight"), message))
    schedule = {name: getattr(config.schedule, name) for name in ScheduleSettings.model_fields}
    return Snapshot.model_construct(
        format=1,
        schedule=ScheduleSettings(**schedule),
        planned_steps=config.planned_steps,
        weights=weights.init(config, sections["operators"], findings),
        **sections,
    )


def _errors_in_remainder(document: Any) -> Iterator[Finding]:
    """Pydantic stops short of the checks between fields, so run them on what it did accept."""
    if not isinstance(document, dict):
        return
    kept: dict[str, Any] = {"schedule": _salvage("schedule", document.get("schedule")) or {}}
    kept["schedule"]["tune_weights"] = False  # It cannot be judged on a part of the operators.
    places: dict[FieldPath, FieldPath] = {}
    for section in SECTIONS:
        items, kept[section] = document.get(section), []
        if isinstance(items, list) and len(items) <= limits.OPERATORS:
            for index, item in enumerate(items):
                if sound := _salvage(section, item):
                    places[section, len(kept[section])] = (section, index)
                    kept[section].append(sound)

    findings: list[Finding] = []
    with suppress(ValidationError, RefusalError):  # Past a limit, which is refused on its own.
        _resolve(RunConfig.model_validate(kept), findings)
    for finding in findings:
        if finding.severity == "error":
            part, rest = finding.location[:2], finding.location[2:]
            yield moved(finding, (*places.get(part, part), *rest))


def _salvage(section: str, item: Any) -> dict[str, Any] | None:
    """The item without its malformed fields, or None if it cannot do without them."""
    if not isinstance(item, dict):
        return None
    fields = dict(item)
    for _ in range(2):
        try:
            RunConfig.model_validate({section: fields if section == "schedule" else [fields]})
        except ValidationError as failure:
            for details in failure.errors(include_url=False, include_input=False):
                match details["loc"][1 if section == "schedule" else 2 :]:
                    case ("gain_exponent", *_):  # Still set, so that a conflict with it shows.
                        fields["gain_exponent"] = 1
                    case ("type" | "scale", *_):  # The rest cannot be judged without it.
                        fields = {"id": fields.get("id")}
                    case (field, *_):
                        fields.pop(field, None)
        else:
            return fields
    return None


def advise(config: RunConfig, run: Run) -> Iterator[Finding]:
    state = run.state
    if horizon := horizon_of(state):
        yield from check_delay(state, horizon)
        for index, operator in enumerate(config.operators):
            stored = state.operators[operator.id]
            yield from check_reach(horizon, operator, stored, ("operators", index))
    # Where there are operators, the run's steps are their proposals and not iterations.
    iterations = None if config.operators else config.planned_steps
    for section, estimator in ESTIMATORS.items():
        for index, part in enumerate(getattr(config, section)):
            stored = getattr(state, section)[part.id]
            yield from estimator.advise(part, stored, iterations, (section, index))
