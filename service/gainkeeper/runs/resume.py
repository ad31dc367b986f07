"""A stored state meets a configuration: what stays, and what the configuration would change."""

import json
from typing import Any, NamedTuple

from gainkeeper.errors import error, info, invalid, quote, refuse_errors
from gainkeeper.estimators.base import ESTIMATORS, ProposalEstimator
from gainkeeper.estimators.covariance import estimator as covariance
from gainkeeper.gains.sequence import gain_at
from gainkeeper.operators import extensions, scales
from gainkeeper.operators.config import check_value
from gainkeeper.operators.update import finalize, finalize_if_ended, rule_gain
from gainkeeper.runs.config import Loaded, load
from gainkeeper.runs.state import Run, parts, require_run
from gainkeeper.schemas.base import Model
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorConfig, OperatorState, ScheduleSettings
from gainkeeper.schemas.runs import SECTIONS, Section, Snapshot
from gainkeeper.weights import config as weights

_SMALLEST_JUMP = 1.1


class Resumption(NamedTuple):
    state: Snapshot
    """The stored progress under the configuration's settings."""
    changes: list[Finding]
    """What that alters in the meaning of the stored state."""
    notes: list[Finding]


def resume(stored: Snapshot, wanted: Snapshot) -> Resumption:
    changes: list[Finding] = []
    notes: list[Finding] = []
    for name in ScheduleSettings.model_fields:
        if getattr(stored.schedule, name) != getattr(wanted.schedule, name):
            changes.append(_setting_changed(stored.schedule, wanted.schedule, name, ("schedule",)))

    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for section in SECTIONS:
        for index, (key, part) in enumerate(getattr(wanted, section).items()):
            if old := getattr(stored, section).get(key):
                part = _carry_over(section, old, part, (section, index), changes, notes)
            sections[section][key] = part
    for (section, key), _ in parts(stored):
        if key not in sections[section]:
            message = f"The configuration leaves out {quote(key)}, whose state would be lost."
            changes.append(error("part_dropped", (section,), message))

    if any(key in sections[section] for (section, key), _ in parts(stored)):
        message = "The run continues from its stored values. Starts apply to new parts only."
        notes.insert(0, info("start_ignored", (), message))
    state = stored.replace(schedule=wanted.schedule, planned_steps=wanted.planned_steps, **sections)
    state = state.replace(weights=weights.carried_over(stored, wanted, changes, notes))
    return Resumption(state, changes, notes)


def _carry_over(
    section: Section,
    stored: Any,
    wanted: Any,
    path: FieldPath,
    changes: list[Finding],
    notes: list[Finding],
) -> Any:
    differing = [n for n in stored.SETTINGS if getattr(stored, n) != getattr(wanted, n)]
    defaults = set(stored.defaulted) & set(wanted.defaulted)
    if {"type", "scale"} & (set(differing) - defaults):
        defaults = set()  # These are another type's defaults, not newer ones.
    if isinstance(stored, OperatorState) and (stored.value is None) != (wanted.value is None):
        changes.append(_setting_changed(stored, wanted, "value", path))
        differing = [name for name in differing if name not in ("lower", "upper")]
    kept = {name: getattr(stored, name) for name in differing if name in defaults}
    for name, value in kept.items():
        if name not in ("lower", "upper"):  # These follow the start, which is ignored.
            notes.append(
                info(
                    "default_changed",
                    (*path, name),
                    f"The built-in default is now {_spell(getattr(wanted, name))}, but this run "
                    f"keeps the {_spell(value)} that it began with. To change it, set it and "
                    "resume with on_change=switch.",
                )
            )
    wanted = wanted.replace(**kept)
    changed = [_setting_changed(stored, wanted, n, path) for n in differing if n not in kept]
    changes += changed

    if isinstance(stored, OperatorState):
        if "gain" in kept:
            wanted = wanted.replace(gain_source=stored.gain_source)
        return _carry_operator(stored, wanted, path)

    estimator = ESTIMATORS[section]
    layouts = estimator.layout(stored), estimator.layout(wanted)
    if None in layouts or layouts[0] == layouts[1]:
        switched = estimator.switch(stored, wanted).replace(defaulted=wanted.defaulted)
        refuse_errors(estimator.check(switched, path))
        return switched
    if not changed:
        message = f"The stored value has the shape {layouts[0]}, not {layouts[1]}."
        changes.append(error("setting_changed", (*path, "start"), message))
    return wanted


def _carry_operator(stored: OperatorState, wanted: OperatorState, path: FieldPath) -> OperatorState:
    """A value that starts afresh needs its first gains again."""
    operator = wanted.replace(
        proposals=stored.proposals,
        accepted=stored.accepted,
        failed=stored.failed,
        acceptance_surplus=stored.acceptance_surplus,
        frozen=stored.frozen,
    )
    fits = stored.scale == wanted.scale and extensions.same_layout(stored, wanted)
    if fits and (stored.value is None) == (wanted.value is None):
        value = stored.value
        operator = operator.replace(
            value=None if value is None else scales.clamp(scales.domain_of(wanted), value),
            tuning_proposals=stored.tuning_proposals,
            tuning_accepted=stored.tuning_accepted,
            memory=stored.memory if stored.gain.kind == wanted.gain.kind else None,
        )
        operator = extensions.carried_over(stored, operator)
    refuse_errors(check_value(operator, path))
    return finalize_if_ended(operator)


def _setting_changed(stored: Any, wanted: Any, name: str, path: FieldPath) -> Finding:
    old, new = getattr(stored, name), getattr(wanted, name)
    message = f"The configuration changes `{name}` from {_spell(old)} to {_spell(new)}."
    if name != "gain":
        return error("setting_changed", (*path, name), message)
    before, after = _next_gain(stored), _next_gain(stored.replace(gain=new))
    jump = max(after / before, before / after) if before and after else 0
    if f"{before:.4g}" == f"{after:.4g}":
        message += f" The next gain stays at {before:.4g}, but later ones can differ"
    else:
        message += f" The next gain goes from {before:.4g} to {after:.4g}"
        message += f", a {jump:.3g}-fold jump" if jump >= _SMALLEST_JUMP else ""
    return error("gain_changed", (*path, "gain"), f"{message}.")


def _next_gain(part: Any) -> float:
    if isinstance(part, OperatorState):
        return (part.value is not None and rule_gain(part)) or 0.0
    if part.gain.kind == "auto":
        return covariance.next_gain(part)
    return gain_at(part.gain, part.count + 1) or 0.0


def _spell(setting: object) -> str:
    text = _in_words(setting.model_dump() if isinstance(setting, Model) else setting)
    return text if len(text) <= 200 else f"{text[:200]}…"


def _in_words(setting: object) -> str:
    """A gain becomes, for example, `power (exponent 0.6, offset 1)`."""
    match setting:
        case {"kind": kind, **fields}:
            return f"{kind} ({_in_words(fields)})" if fields else str(kind)
        case dict():
            return ", ".join(f"{name} {_in_words(value)}" for name, value in setting.items())
        case list():
            return "; ".join(map(_in_words, setting[:50]))
        case str():
            return quote(setting)
    return "none" if setting is None else json.dumps(setting).removesuffix(".0")


class Pilot(NamedTuple):
    """The run that `start_from` names. It need exist only when a run is created."""

    name: str
    run: Run | None


def started_from(pilot: Pilot, loaded: Loaded) -> tuple[Loaded, list[Finding]]:
    """Take another run's tuned values as the starts of the parts with the same ids."""
    source = require_run(pilot.run, pilot.name, ("start_from",))
    sections: dict[str, list[Any]] = {section: [] for section in SECTIONS}
    taken = 0
    for section in SECTIONS:
        for config in getattr(loaded.config, section):
            tuned, started = getattr(source.state, section).get(config.id), None
            if tuned and section == "operators":
                started = _operator_from(config, tuned, loaded.state.operators[config.id])
            elif tuned and isinstance(estimator := ESTIMATORS[section], ProposalEstimator):
                started = estimator.start_from(config, tuned)
            sections[section].append(started or config)
            taken += started is not None
    shares = weights.started_from(source.state.weights, loaded.state.weights)
    if not taken and shares is loaded.state.weights:
        message = (
            f"The run {quote(source.name)} has no tuned operator or covariance that matches one "
            "here in id and scale or shape. Check the ids."
        )
        raise invalid("nothing_to_start_from", ("start_from",), message)
    message = f"{taken} starts are the tuned values of {quote(source.name)}. Counts begin at 0."
    loaded = load(loaded.config.replace(**sections))
    note = info("started_from", ("start_from",), message)
    return loaded._replace(state=loaded.state.replace(weights=shares)), [note]


def _operator_from(
    config: OperatorConfig, tuned: OperatorState, own: OperatorState
) -> OperatorConfig | None:
    if tuned.value is None or tuned.scale != own.scale or not extensions.same_layout(tuned, own):
        return None
    value = finalize(tuned).value or tuned.value
    value = value if own.value is None else scales.clamp(scales.domain_of(own), value)
    return extensions.started_from(config.replace(value=value), tuned, own)


def with_stored_starts(stored: Snapshot, loaded: Loaded) -> Loaded:
    """An operator that was tuned stays tuned, also if the configuration gives it no start."""
    operators = []
    for config in loaded.config.operators:
        old, own = stored.operators.get(config.id), loaded.state.operators[config.id]
        lacks_start = old and own.value is None and (old.type, old.scale) == (own.type, own.scale)
        operators.append(config.replace(value=old.value) if old and lacks_start else config)
    if operators == loaded.config.operators:
        return loaded
    return load(loaded.config.replace(operators=operators))
