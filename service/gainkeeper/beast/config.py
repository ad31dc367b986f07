"""From the inputs of operators to a configuration that tunes as BEAST does."""

from difflib import get_close_matches

from gainkeeper.beast import schedules
from gainkeeper.beast.classes import OperatorClass, classes_among, is_beast_2
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element
from gainkeeper.beast.schedules import Fields
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.errors import error, info, quote, suggest, warning
from gainkeeper.operators import scales
from gainkeeper.operators.config import resolve_gain
from gainkeeper.operators.types import TYPES
from gainkeeper.schemas.beast import BeastVersion
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.limits import COUNT, LARGEST_VALUE
from gainkeeper.schemas.operators import OperatorConfig, ScheduleConfig

_CLASSIC_UPPER = TYPES["beast.base.evolution.operator.ScaleOperator"].upper
_BEAST_3_INPUTS = ("gainExponent", "targetAcceptanceProbability")
_TUNING_INPUTS = ("scaleFactor", "windowSize", "size", "delta", "optimise", "autoOptimize")


class ConfigBuilder:
    """What one version of BEAST makes of a selection. Warnings go to the document's findings."""

    def __init__(self, document: Document, selection: Selection, version: BeastVersion) -> None:
        self._document, self._selection, self._version = document, selection, version
        self._schedules = {
            element: schedules.read_schedule(document, element, version)
            for element in (selection.schedule, *selection.subschedules)
        }
        self._is_bactrian = schedules.BACTRIAN in document.class_names(selection.schedule)
        self.classes: dict[Member, OperatorClass] = {}
        length = document.whole(selection.chain, "chainLength")
        self.config: Fields = {
            "schedule": self._schedules[selection.schedule],
            "operators": [
                self._operator(member, ("operators", index))
                for index, member in enumerate(selection.members)
            ],
            "planned_steps": min(length, COUNT) if length else None,
        }

    def _operator(self, member: Member, path: FieldPath) -> Fields:
        counted: Fields = {"id": member.key, "weight": member.share or 0}
        if exponent := schedules.read_exponent(self._document, member.element, self._version, path):
            schedules.check_gain(self._document, member.element, exponent, path)
        if (declared := self._declared_class(member.element, path)) is None:
            return counted
        known = self.classes[member] = self._replacement(member, declared, path)
        if not TYPES[known.type].tunable:
            return counted | {"type": known.type}

        fields: Fields = counted | {"type": known.type} | self._subschedule_settings(member, path)
        if exponent:
            fields.pop("gain", None)
        fields |= exponent | self._inputs(member.element, declared, known, path)
        tunes = fields.get("optimize", True) and member.share != 0
        tunes = tunes and self._schedules[member.schedule]["auto_optimize"]
        start = fields.get("value")
        if start is not None and not scales.lies_on(TYPES[known.type].scale, start):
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
            if self._version in known.versions:
                return known
        if choices:
            message = (
                f"BEAST {self._version} has no class {choices[0].name} and would refuse the file. "
                f"Check `beast_version`: BEAST {choices[0].versions[-1]} has it."
            )
            document.note(element, warning("not_in_this_version", (*path, "type"), message))
            return choices[0]
        message = (
            f"The class {quote(document.spec(element))} is none of BEAST's own under this "
            "`namespace`, so it is counted but its tuning is not checked. To tune it, give it a "
            "`value`, `scale` and `target_acceptance` in the configuration."
        )
        document.note(element, warning("unknown_operator", (*path, "type"), message))
        return None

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
        if declared.short_name == "RealRandomWalkOperator" and self._version == "2.7":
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
        gain, _ = resolve_gain(OperatorConfig(id="any"), schedule, TYPES[self.classes[member].type])
        return fields | {"gain": gain.model_dump()}

    def _inputs(
        self, element: Element, declared: OperatorClass, known: OperatorClass, path: FieldPath
    ) -> Fields:
        document, facts = self._document, TYPES[known.type]
        self._check_spelling(element, declared, path)
        target = document.number(element, "targetAcceptanceProbability")
        if target is not None and is_beast_2(self._version):
            place = (*path, "target_acceptance")
            document.note(
                element, schedules.too_new("targetAcceptanceProbability", self._version, place)
            )
        fields: Fields = {
            "value": self._start(element, declared, known, (*path, "value")),
            "target_acceptance": known.target(self._version) if target is None else target,
        }
        if declared.switch and not document.boolean(element, declared.switch, default=True):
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
        document, default = self._document, TYPES[known.type].start
        given = [name for name in declared.value_inputs if name in document.values(element)]
        if len(given) > 1 or (not given and default is None):
            wanted = " or ".join(f"`{name}`" for name in declared.value_inputs)
            message = f"BEAST needs exactly one start for this operator. Give it {wanted}."
            document.note(element, error("invalid_value", path, message))
        if not given and (known.short_name, self._version) == ("ScaleOperator", "2.6"):
            message = (
                f"The default `scaleFactor` is {default} from BEAST 2.6.3, but 1 before it, "
                "which never tunes. Write it out."
            )
            document.note(element, warning("version_in_doubt", path, message))
        return document.number(element, given[0]) if given else default

    def _bounds(self, element: Element, declared: OperatorClass, known: OperatorClass) -> Fields:
        facts, bounds = TYPES[known.type], {}
        if TYPES[declared.type].upper is None:
            return {}
        if (lower := self._document.number(element, "lower")) is not None:
            bounds["lower"] = max(lower, 0)
        upper = self._document.number(element, "upper")
        if upper is None and declared != known:
            upper = TYPES[declared.type].upper  # A replacement is handed the defaults too.
        # The Bactrian scaler takes the classic scaler's default to mean its own.
        means_default = upper == _CLASSIC_UPPER and known.short_name == "BactrianScaleOperator"
        if upper is not None and not means_default:
            bounds["upper"] = min(upper, 1 if facts.scale == "logit" else LARGEST_VALUE)
        return bounds

    def _within_bounds(
        self, element: Element, known: OperatorClass, fields: Fields, path: FieldPath
    ) -> Fields:
        facts, start = TYPES[known.type], fields["value"]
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
