"""How BEAST reads its elements: references, inputs, class names, numbers and booleans."""

import re
from collections.abc import Iterator

from gainkeeper.beast.elements import Element, at, refusal_at
from gainkeeper.errors import error, quote, suggest, warning
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import Finding

_DOUBLE = re.compile(r"([+-]?(?:Infinity|(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?))[dDfF]?", re.A)
_VARIABLE = re.compile(r"\$\(([^()]*)\)")
_NOT_INPUTS = {"id", "idref", "spec", "name"}


class Document:
    """An analysis with its plates expanded. It collects the findings of those who read it."""

    def __init__(self, root: Element) -> None:
        self.root = root
        self.findings: list[Finding] = []
        prefixes = (prefix.strip() for prefix in root.attributes.get("namespace", "").split(":"))
        self._prefixes = [*dict.fromkeys(f"{p.rstrip('.')}." for p in prefixes if p), ""]
        self._maps: dict[str, str] = {}
        self.by_id: dict[str, Element] = {}
        self._values: dict[Element, dict[str, str]] = {}
        runs = []
        for element in root.walk():
            if element.tag == "map":
                self._maps.setdefault(element.role, "".join(element.text.split()))
            elif element.tag == "run":
                runs.append(element)
            if element.id is not None and self.by_id.setdefault(element.id, element) != element:
                message = (
                    f"The id {quote(element.id)} is also used on line "
                    f"{self.by_id[element.id].line}, which BEAST refuses. Give each its own."
                )
                raise refusal_at(element.line, "duplicate_id", message)
        if len(runs) != 1:
            message = f"An analysis has one `<run>` element, but this file has {len(runs)}."
            raise refusal_at(runs[1].line if runs else None, "not_an_analysis", message)
        self.run = self._followed(runs[0])

    def note(self, element: Element, finding: Finding) -> None:
        self.findings.append(at(element.line, finding))

    def spec(self, element: Element) -> str | None:
        return element.attributes.get("spec", self._maps.get(element.tag))

    def class_names(self, element: Element) -> Iterator[str]:
        """What its class may be, in the order that BEAST tries."""
        if spec := self.spec(element):
            yield from (prefix + spec for prefix in self._prefixes)

    def may_be_from_package(self, element: Element) -> bool:
        """Whether a prefix that is not BEAST's own could complete its `spec`."""
        foreign = any(prefix and not prefix.startswith("beast") for prefix in self._prefixes)
        return foreign and not (self.spec(element) or "").startswith("beast.")

    def objects(self, parent: Element, role: str) -> list[Element]:
        """The elements that an input holds, with references followed."""
        given = [child for child in parent.children if child.role == role]
        if (reference := parent.attributes.get(role, "")).startswith("@"):
            given.insert(0, Element(role, {"idref": reference[1:]}, parent.line))
        return [self._followed(element) for element in given]

    def values(self, element: Element) -> dict[str, str]:
        """Its plain inputs: attributes, `<size>1</size>` and `<input name="size">1</input>`."""
        if element not in self._values:
            values = {k: v for k, v in element.attributes.items() if k not in _NOT_INPUTS}
            for child in element.children:
                named = child.tag == "input" and child.attributes.keys() == {"name"}
                if not child.children and (named or not child.attributes):
                    values[child.role] = child.text.strip()
            self._values[element] = values
        return self._values[element]

    def number(self, element: Element, name: str) -> float | None:
        text = self._text(element, name)
        if text is not None and (number := _DOUBLE.fullmatch(text.strip())):
            return float(number[1])
        self._unreadable(element, name, text, "a number, such as 0.5")
        return None

    def whole(self, element: Element, name: str) -> int | None:
        """BEAST takes any decimal whose value is whole, such as `1e7`."""
        text = self._text(element, name)
        if text and (number := _DOUBLE.fullmatch(text.strip())) and float(number[1]).is_integer():
            return int(float(number[1]))
        self._unreadable(element, name, text, "a whole number, such as 10000")
        return None

    def boolean(self, element: Element, name: str, *, default: bool) -> bool:
        text = self._text(element, name)
        if text is not None and text.lower() not in ("true", "false"):
            message = f"BEAST reads {name}={quote(text)} as false. Write 'true' or 'false'."
            self.note(element, warning("read_as_false", ("xml",), message))
        return default if text is None else text.lower() == "true"

    def note_variables_in_text(self, element: Element) -> None:
        if use := _VARIABLE.search(element.text):
            message = (
                f"The variable {quote(use[1])} has no value, so any operators in it are missing "
                "here. Give it in `variables`."
            )
            self.note(element, warning("missing_variable", ("variables",), message))

    def _text(self, element: Element, name: str) -> str | None:
        text = self.values(element).get(name)
        if text and (use := _VARIABLE.search(text)):
            message = f"`{name}` needs the variable {quote(use[1])}. Give it in `variables`."
            self.note(element, error("missing_variable", ("variables",), message))
            return None
        return text

    def _unreadable(self, element: Element, name: str, text: str | None, wanted: str) -> None:
        if text is not None:
            message = f"BEAST cannot read {name}={quote(text)}. Write {wanted}."
            self.note(element, error("invalid_value", ("xml",), message))

    def _followed(self, element: Element) -> Element:
        for _ in range(limits.XML_DEPTH):
            if (target := element.attributes.get("idref")) is None:
                return element
            if target not in self.by_id:
                nearby = list(self.by_id)[:2_000]
                message = f"No element has the id {quote(target)}. {suggest(target, nearby)}"
                raise refusal_at(element.line, "unknown_id", message)
            element = self.by_id[target]
        message = "This `idref` leads in a circle. Point it at the element that has the `spec`."
        raise refusal_at(element.line, "unknown_id", message)
