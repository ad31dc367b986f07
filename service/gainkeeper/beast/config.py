"""From the inputs of operators to a configuration that tunes as BEAST does."""

from difflib import get_close_matches
from math import fsum

from gainkeeper.beast import schedules
from gainkeeper.beast.classes import classes_among
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element, about
from gainkeeper.beast.operator_class import OperatorClass, is_beast_2
from gainkeeper.beast.remedies import listed
from gainkeeper.beast.schedules import Fields
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.beast.tree_scale import TreeScales
from gainkeeper.beast.versions import Version, spelled
from gainkeeper.errors import error, info, quote, suggest, warning
from gainkeeper.operators import scales
from gainkeeper.operators.config import resolve_gain
from gainkeeper.operators.types import TYPES
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.limits import COUNT, LARGEST_VALUE
from gainkeeper.schemas.operators import OperatorConfig, ScheduleConfig

_CLASSIC_UPPER = TYPES["beast.base.evolution.operator.ScaleOperator"].upper
_BEAST_3_INPUTS = ("gainExponent", "targetAcceptanceProbability")
_TUNING_INPUTS = ("scaleFactor", "windowSize", "size", "delta", "optimise", "autoOptimize")
_LATE_INPUTS = {
    ("UpDownOperator", "differentRandomIndex"): (2, 6, 4),
    ("SwapOperator", "filter"): (2, 6, 6),
    ("BactrianRandomWalkOperator", "windowSize"): (2, 7, 8),
}
"""The inputs that came within a series, each with the first release that has it."""
_SCALER_HAS_A_START = (2, 6, 3)


class ConfigBuilder:
    """What one version of BEAST makes of a selection. Warnings go to the document's findings."""

    def __init__(
        self, document: Document, selection: Selection, version: Version, trees: TreeScales
    ) -> None:
        self._document, self._selection, self._trees = document, selection, trees
        self.version, self._series = version, version.series
        self._schedules = {
            element: schedules.read_schedule(document, element, self._series)
            for element in (selection.schedule, *selection.subschedules)
        }
        self._is_bactrian = schedules.BACTRIAN in document.class_names(selection.schedule)
        self.classes: dict[Member, OperatorClass] = {}
        length = document.whole(selection.chain, "chainLength")
        self.config: Fields = {
            "schedule": self._schedules[selection.schedule],
            "operators": [self._operator(member) for member in selection.members],
            "planned_steps": min(length, COUNT) if length else None,
        }
        self._note_unknown([member for member in selection.members if member not in self.classes])

    def _operator(self, member: Member) -> Fields:
        path = member.path
        counted: Fields = {"id": member.key, "weight": member.use}
        if exponent := schedules.read_exponent(self._document, member.element, self._series, path):
            schedules.check_gain(self._document, member.element, exponent, path)
        if (declared := self._declared_class(member.element, path)) is None:
            return counted
        known = self.classes[member] = self._replacement(member, declared, path)
        self._check_release(member.element, declared, path)
        # Another release of a package may have other inputs.
        has_start = known.facts.start or set(known.value_inputs) & {
            *self._document.values(member.element)
        }
        if not known.facts.tunable or not (known.type or has_start):
            return counted | {"type": known.type}

        fields: Fields = counted | {"type": known.type} | self._subschedule_settings(member, path)
        if exponent:
            fields.pop("gain", None)
        fields |= exponent | self._inputs(member.element, declared, known, path)
        if (
            known.is_slide
            and (tree := self._trees.restraining(member.element, known))
            and tree.heights
        ):
            fields |= {"tree_height": tree.heights.middle, "taxa": tree.taxa}
        tunes = fields.get("optimize", True) and (member.use or member.share is None)
        tunes = tunes and self._schedules[member.schedule]["auto_optimize"]
        start = fields.get("value")
        if start is not None and not scales.lies_on(known.facts.scale, start):
            if tunes:
                return fields  # Loading refuses it, and names a start that works.
            message = f"A start of {start:g} could never tune. It is only counted, as it is off."
            self._document.note(member.element, info("not_tuned", (*path, "value"), message))
            return counted
        return self._within_bounds(member.element, known, fields, path)

    def _declared_class(self, element: Element, path: FieldPath) -> OperatorClass | None:
        document = self._document
        choices = classes_among(document.class_names(element))
        for known in choices:
            if self._series in known.versions:
                if known.with_kernel and document.objects(element, "kernel"):
                    return known._replace(facts=known.with_kernel)
                return known
        if not choices or document.may_be_from_package(element):
            return None
        message = (
            f"BEAST {self._series} has no class {choices[0].name} and would refuse the file. "
            f"Check `beast_version`: BEAST {choices[0].versions[-1]} has it."
        )
        document.note(element, warning("not_in_this_version", (*path, "type"), message))
        return choices[0]

    def _note_unknown(self, members: list[Member]) -> None:
        if not members:
            return
        names = dict.fromkeys(
            (self._document.spec(m.element) or "").split(".")[-1] for m in members
        )
        total = fsum(member.use for member in self._selection.members) or 1
        message = (
            f"Operators of classes that are not known here make "
            f"{fsum(member.use for member in members) / total:.0%} of the proposals: "
            f"{listed(list(names))}. Only a state file shows whether they tune."
        )
        finding = info("unknown_operator", (*members[0].path, "type"), message)
        self._document.findings.append(about(members[0].element, finding, [m.key for m in members]))

    def _check_release(self, element: Element, known: OperatorClass, path: FieldPath) -> None:
        given = {*self._document.values(element), *(child.role for child in element.children)}
        for (class_name, name), first in _LATE_INPUTS.items():
            if known.type and known.short_name == class_name and name in given:
                if self.version.release >= first:
                    continue
                old = known.value_inputs[-1] if name in known.value_inputs else None
                message = (
                    f"BEAST has this `{name}` only from {spelled(first)}, and before that refuses "
                    f"the file. {f'Write `{old}`' if old else 'Remove it'}, or use a newer BEAST."
                )
                note = error if self.version.is_exact else warning
                self._document.note(element, note("not_in_this_version", path, message))

    def _replacement(
        self, member: Member, declared: OperatorClass, path: FieldPath
    ) -> OperatorClass:
        document, replacement = self._document, declared.bactrian()
        if not (self._is_bactrian and member.in_run) or replacement == declared:
            return declared
        if declared.short_name == "UniformOperator":
            specs = (document.spec(e) or "" for e in document.objects(member.element, "parameter"))
            if any("Integer" in spec for spec in specs):
                return declared
        message = f"The schedule runs a {replacement.short_name} in place of this operator."
        if declared.short_name == "RealRandomWalkOperator" and self.version.release < (2, 7, 8):
            message += " Before BEAST 2.7.8 it drops the `windowSize`, and starts at 1."
        document.note(member.element, info("operator_replaced", (*path, "type"), message))
        return replacement

    def _subschedule_settings(self, member: Member, path: FieldPath) -> Fields:
        """A run has one schedule, so a subschedule's settings move onto its operators."""
        own, main = self._schedules[member.schedule], self._schedules[self._selection.schedule]
        if member.schedule is self._selection.schedule:
            return {}
        if own["auto_optimize"] and (
            own["auto_optimize_delay"] or main["auto_optimize_delay"] or not main["auto_optimize"]
        ):
            message = (
                "In BEAST this operator starts to tune when its subschedule says so, after "
                f"{own['auto_optimize_delay']:,} proposals there. In a run of the service it "
                "follows the main schedule. Declare it in the `<run>` to make the two agree."
            )
            self._document.note(member.element, info("own_delay", path, message))
        fields: Fields = {} if own["auto_optimize"] else {"optimize": False}
        if "gain_exponent" in own:
            return fields | {"gain_exponent": own["gain_exponent"]}
        schedule = ScheduleConfig.model_construct(transform=own["transform"])
        gain, _ = resolve_gain(OperatorConfig(id="any"), schedule, self.classes[member].facts)
        return fields | {"gain": gain.model_dump()}

    def _inputs(
        self, element: Element, declared: OperatorClass, known: OperatorClass, path: FieldPath
    ) -> Fields:
        document, facts = self._document, known.facts
        if declared.type:  # Not all of a package's inputs are known.
            self._check_spelling(element, declared, path)
        written = document.values(element).get("targetAcceptanceProbability")
        is_unset = written is None or written.strip() == "NaN"
        target = None if is_unset else document.number(element, "targetAcceptanceProbability")
        if written is not None and is_beast_2(self._series):
            place = (*path, "target_acceptance")
            document.note(
                element, schedules.too_new("targetAcceptanceProbability", self._series, place)
            )
        fields: Fields = {
            "value": self._start(element, declared, known, (*path, "value")),
            "target_acceptance": known.target(self._series) if target is None else target,
        }
        if not known.type:
            fields["scale"] = facts.scale
        is_on = not declared.switch or document.boolean(element, declared.switch, default=True)
        if not (is_on and known.tunes):
            fields["optimize"] = False
        if "integer" in facts.options and document.boolean(element, "integer", default=False):
            fields["integer"] = True
        if known.is_slide and (document.number(element, "limit") or 0) > 0:
            message = (
                "BEAST drops each step that takes this slide past a `limit` that follows the "
                "tree's height. The service sees no trees: set `upper` in the configuration."
            )
            document.note(element, info("limit_not_applied", (*path, "upper"), message))
        return fields | self._bounds(element, declared, known)

    def _start(
        self, element: Element, declared: OperatorClass, known: OperatorClass, path: FieldPath
    ) -> float | None:
        document, default = self._document, known.facts.start
        given = [name for name in declared.value_inputs if name in document.values(element)]
        if len(given) > 1 or (not given and default is None):
            wanted = " or ".join(f"`{name}`" for name in declared.value_inputs)
            message = f"BEAST needs exactly one start for this operator. Give it {wanted}."
            document.note(element, error("invalid_value", path, message))
        is_scaler = known.type and known.short_name == "ScaleOperator"
        if not given and is_scaler and self.version.release < _SCALER_HAS_A_START:
            message = (
                f"The default `scaleFactor` is {default} from BEAST 2.6.3, but 1 before it, "
                "which never tunes. Write it out."
            )
            document.note(element, warning("version_in_doubt", path, message))
        return document.number(element, given[0]) if given else default

    def _bounds(self, element: Element, declared: OperatorClass, known: OperatorClass) -> Fields:
        facts, (lower_input, upper_input) = known.facts, declared.bound_inputs
        if declared.facts.upper is None:
            return {}
        # A package's class has no type in a configuration to bring its bounds.
        bounds = {} if known.type else {"lower": facts.lower or 0, "upper": facts.upper}
        if (lower := self._document.number(element, lower_input)) is not None:
            bounds["lower"] = max(lower, 0)
        upper = self._document.number(element, upper_input)
        if upper is None and declared != known:
            upper = declared.facts.upper  # A replacement is handed the defaults too.
        # The Bactrian scaler takes the classic scaler's default to mean its own.
        means_default = upper == _CLASSIC_UPPER and known.short_name == "BactrianScaleOperator"
        if upper is not None and not means_default:
            bounds["upper"] = min(upper, 1 if facts.scale == "logit" else LARGEST_VALUE)
        return bounds

    def _within_bounds(
        self, element: Element, known: OperatorClass, fields: Fields, path: FieldPath
    ) -> Fields:
        facts, start = known.facts, fields["value"]
        lower, upper = fields.get("lower", facts.lower), fields.get("upper", facts.upper)
        if start is None or upper is None or lower > upper or lower <= start <= upper:
            return fields
        side, bound = ("lower", lower) if start < lower else ("upper", upper)
        if not fields.get("optimize", True):
            return fields | {side: start}  # BEAST applies its bounds only when it tunes.
        message = (
            f"The start {start:g} lies past the {side} bound, {bound:.10g}. BEAST moves it there "
            f"after one proposal, so it starts there here. Change the start or `{side}`."
        )
        self._document.note(element, warning("start_out_of_bounds", (*path, "value"), message))
        return fields | {"value": bound}

    def _check_spelling(self, element: Element, known: OperatorClass, path: FieldPath) -> None:
        own = [*known.value_inputs, *filter(None, [known.switch]), *_BEAST_3_INPUTS]
        spellings = [name.lower() for name in _TUNING_INPUTS + _BEAST_3_INPUTS]
        for name in list(self._document.values(element))[:30]:
            if name not in own and get_close_matches(name.lower(), spellings, cutoff=0.85):
                message = (
                    f"A {known.short_name} has no input {quote(name)}, and BEAST refuses "
                    f"inputs that it does not know. {suggest(name, own)}"
                )
                self._document.note(element, warning("unknown_field", path, message))
