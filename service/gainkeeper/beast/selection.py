"""Which operators a run has, which schedule tunes each, and how often each is picked."""

from collections import Counter
from dataclasses import dataclass, field
from math import fsum

from pydantic_core import SchemaError, SchemaValidator, core_schema

from gainkeeper.beast.classes import classes_among
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element, refusal_at
from gainkeeper.errors import error, info, quote, refuse_errors, warning
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath

NO_ID = " (no id)"
_SUBSCHEDULE_WEIGHT = 100.0


@dataclass(eq=False)
class Member:
    """An operator's place in the run."""

    element: Element
    key: str
    weight: float
    schedule: Element
    """The one that tunes it."""
    path: FieldPath
    """Its place in the configuration."""
    share: float | None = None
    """Its weight once subschedules have shared theirs out; None if only another operator has it."""
    use: float = 0
    """Its weight once each sampler, too, has shared its own out, in equal parts."""
    is_sampler: bool = False
    in_run: bool = False
    """Whether the `<run>` itself lists it."""
    children: list["Member"] = field(default_factory=list)


class Selection:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._members: dict[Element, Member] = {}
        self._unnamed: Counter[str] = Counter()
        # Path samplers and the like wrap the chain that has the operators.
        self.chain = next(iter(document.objects(document.run, "mcmc")), document.run)
        self._check_capitals()
        self.schedule = self._only_schedule()
        self.subschedules = document.objects(self.schedule, "subschedule")
        if len(self.subschedules) > limits.SUBSCHEDULES:
            message = f"A schedule has at most {limits.SUBSCHEDULES} subschedules. Merge some."
            raise refusal_at(self.schedule.line, "limit_exceeded", message)

        own = self._operators_of(self.schedule, self.schedule)
        listed = self._operators_of(self.chain, self.schedule)
        for member in listed:
            member.in_run = True
        self.restorable = list(dict.fromkeys(own + listed))
        """Those that BEAST looks for in a state file."""
        self.groups: dict[Element, list[Member]]
        """The operators of each subschedule."""
        self._share_out({sub: self._operators_of(sub, sub) for sub in self.subschedules})
        self.members = list(self._members.values())
        if not self.members:
            message = "The `<run>` has no operators, so there is nothing to tune."
            raise refusal_at(self.chain.line, "no_operators", message)
        for member in self.members:  # A sampler comes before its children.
            member.use += member.share or 0
            if member.is_sampler and member.children:
                part, member.use = member.use / len(member.children), 0
                for child in member.children:
                    child.use += part

    def _check_capitals(self) -> None:
        for child in self.chain.children:
            right = child.role.lower()
            if right in ("operator", "operatorschedule") and child.role != right:
                message = f"BEAST refuses {quote(child.role)}. Write {quote(right)}."
                self._document.note(child, error("unknown_field", ("xml",), message))

    def _only_schedule(self) -> Element:
        schedules = self._document.objects(self.chain, "operatorschedule")
        if len(schedules) > 1:
            message = (
                f"The run already has the `operatorschedule` on line {schedules[0].line}, and "
                "BEAST refuses a second. Keep one."
            )
            raise refusal_at(schedules[1].line, "two_schedules", message)
        return schedules[0] if schedules else Element("operatorschedule", {}, self.chain.line)

    def _operators_of(self, parent: Element, schedule: Element, depth: int = 0) -> list[Member]:
        self._document.note_variables_in_text(parent)
        elements = self._document.objects(parent, "operator")
        if parent in self._members:  # A package's wrapper may have any name for that input.
            others = (child for child in parent.children if child.role != "operator")
            elements += (e for e in others if classes_among(self._document.class_names(e)))
        if max(len(elements), len(self._members)) > limits.OPERATORS or depth > limits.XML_DEPTH:
            raise _too_many(parent)
        return [self._members.get(e) or self._admit(e, schedule, depth) for e in elements]

    def _admit(self, element: Element, schedule: Element, depth: int) -> Member:
        document = self._document
        if len(self._members) == limits.OPERATORS:
            raise _too_many(element)
        if not (spec := document.spec(element)):
            message = "This operator names no class. Give it a `spec`, or an `idref`."
            raise refusal_at(element.line, "missing_field", message)
        if "weight" not in document.values(element):
            message = "BEAST needs a `weight` on every operator. Add one."
            document.note(element, error("missing_field", ("xml",), message))
        key = element.id or self._key_for(spec)
        path, weight = ("operators", len(self._members)), self._weight(element, 0)
        member = self._members[element] = Member(element, key, weight, schedule, path)
        member.is_sampler = any(k.is_sampler for k in classes_among(document.class_names(element)))
        member.children = self._operators_of(element, schedule, depth + 1)
        if member.is_sampler and document.boolean(element, "dimensional", default=False):
            message = (
                "BEAST replaces this `weight` by the dimension of the sampler's parameters, "
                "which is not read here, so the probabilities are not exact."
            )
            document.note(element, info("weight_unknown", ("xml",), message))
        return member

    def _key_for(self, spec: str) -> str:
        name = spec.rpartition(".")[2]
        self._unnamed[name] += 1
        return f"{name} {self._unnamed[name]}{NO_ID}"

    def _weight(self, element: Element, default: float) -> float:
        weight = self._document.number(element, "weight")
        if weight is not None and not 0 <= weight <= 1e50:
            message = f"Use a `weight` from 0 to 1e50 (got {weight:g})."
            self._document.note(element, error("invalid_value", ("xml",), message))
        return default if weight is None else weight

    def _share_out(self, declared: dict[Element, list[Member]]) -> None:
        document = self._document
        everyone = list(
            dict.fromkeys(self.restorable + [m for ms in declared.values() for m in ms])
        )
        groups = self.groups = {
            sub: list(dict.fromkeys(members + self._matched(sub, everyone)))
            for sub, members in declared.items()
        }
        weights = {sub: self._weight(sub, _SUBSCHEDULE_WEIGHT) for sub in groups}
        in_percent = [s for s in groups if document.boolean(s, "weightIsPercentage", default=False)]
        refuse_errors(document.findings)

        grouped = {member for members in groups.values() for member in members}
        shares = {member: member.weight for member in everyone if member not in grouped}
        percent = fsum(weights[sub] for sub in in_percent)
        plain = fsum([*shares.values(), *(weights[s] for s in groups if s not in in_percent)])
        if percent > 100 or (percent == 100 and plain):
            message = (
                f"The subschedules take {percent:g}% of the proposals, which leaves "
                "no room for the rest. Lower their weights."
            )
            raise refusal_at(self.schedule.line, "invalid_value", message)
        if 0 < percent < 100 and not plain:
            message = (
                f"The subschedules take {percent:g}% of the proposals and no operator takes the "
                "rest, so BEAST's probabilities do not add up to 1. Raise their weights to 100%."
            )
            document.note(self.schedule, warning("percentages_fall_short", ("xml",), message))
        per_percent = plain / (100 - percent) if plain else 1.0
        for sub, members in groups.items():
            self._check_subschedule(sub, members)
            weight = weights[sub] * (per_percent if sub in in_percent else 1)
            total = fsum(member.weight for member in members) or 1
            for member in members:
                shares[member] = shares.get(member, 0) + weight * (member.weight / total)
        for member, share in shares.items():
            member.share = share

    def _matched(self, sub: Element, members: list[Member]) -> list[Member]:
        pattern = self._document.values(sub).get("operatorPattern", "")
        if not pattern.strip():
            return []
        try:
            # Pydantic's engine takes linear time on any pattern, which Python's does not.
            matcher = SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$"))
        except SchemaError:
            message = (
                f"The `operatorPattern` {quote(pattern)} cannot be read. Write a regular "
                "expression without look-around or back-references, such as 'a.*|b.*'."
            )
            raise refusal_at(sub.line, "invalid_value", message) from None
        matched = [m for m in members if m.element.id and matcher.isinstance_python(m.element.id)]
        if not matched:
            message = (
                f"The `operatorPattern` {quote(pattern)} matches no operator, which stops BEAST. "
                "It must match a whole id: put '.*' around a part of one."
            )
            self._document.note(sub, warning("pattern_matches_nothing", ("xml",), message))
        return matched

    def _check_subschedule(self, sub: Element, members: list[Member]) -> None:
        for nested in self._document.objects(sub, "subschedule")[: limits.FINDINGS]:
            message = (
                "BEAST ignores a subschedule inside a subschedule: its weight and pattern have no "
                "effect, and operators declared only there never run. Move it up a level."
            )
            self._document.note(nested, warning("nested_subschedule", ("xml",), message))
        if not any(member.weight for member in members):
            message = (
                "This subschedule has no operator with a weight, so BEAST's probabilities do not "
                "add up to 1. Those here leave it out. Give it operators, or remove it."
            )
            self._document.note(sub, warning("empty_subschedule", ("xml",), message))


def _too_many(element: Element) -> Exception:
    message = (
        f"A run has at most {limits.OPERATORS:,} operators, nested at most {limits.XML_DEPTH} deep."
    )
    return refusal_at(element.line, "limit_exceeded", f"{message} Send a smaller analysis.")
