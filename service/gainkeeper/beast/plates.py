"""Plates: BEAST's loops, which repeat their content for each value in a range."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gainkeeper.beast.elements import Element, refusal_at
from gainkeeper.errors import quote
from gainkeeper.schemas import limits

_USE = re.compile(r"\$\(([^()]{1,200})\)")
_SPAN = re.compile(r"([+-]?[0-9]{1,10}):([+-]?[0-9]{1,10})")
_CHARACTERS_PER_ELEMENT = 1_000


def expand(root: Element) -> Element:
    if not any(element.tag == "plate" for element in root.walk()):
        return root
    return _Expansion(root).copy(root, {}, 0)


class _Expansion:
    def __init__(self, root: Element) -> None:
        self._fragments = {element.id: element for element in root.walk()}
        self._room: float = limits.XML_ELEMENTS
        self._line = root.line

    def copy(self, element: Element, values: Mapping[str, str], depth: int) -> Element:
        self._spend(max(1, len(element.attributes) / 10), depth)
        attributes = {name: self._filled(text, values) for name, text in element.attributes.items()}
        children = list(self._content(element, values, depth + 1))
        text = self._filled(element.text, values)
        return replace(element, attributes=attributes, children=children, text=text)

    def _content(self, parent: Element, values: Mapping[str, str], depth: int) -> Iterator[Element]:
        for child in parent.children:
            if child.tag == "plate":
                yield from self._repeat(child, values, depth)
            else:
                yield self.copy(child, values, depth)

    def _repeat(self, plate: Element, values: Mapping[str, str], depth: int) -> Iterator[Element]:
        self._line = plate.line
        if not {"var", "range"} <= plate.attributes.keys():
            raise refusal_at(plate.line, "invalid_plate", "Give this plate a `var` and a `range`.")
        name, listed = (self._filled(plate.attributes[key], values) for key in ("var", "range"))
        self._spend(1 + listed.count(","), depth)
        if use := _USE.search(listed):
            message = f"The range needs the variable {quote(use[1])}. Give it in `variables`."
            raise refusal_at(plate.line, "missing_variable", message)
        body = plate
        if "fragment" in plate.attributes:
            fragment = self._filled(plate.attributes["fragment"], values)
            if fragment not in self._fragments:
                message = f"No element has the id {quote(fragment)}. Correct the `fragment`."
                raise refusal_at(plate.line, "unknown_id", message)
            body = self._fragments[fragment]
        for item in listed.rstrip(",").split(","):
            span = _SPAN.fullmatch(item)
            items = range(int(span[1]), int(span[2]) + 1) if span else [item]
            self._spend(len(items) / 10, depth)
            for value in items:
                # BEAST expands the outer plate first, so its value wins under the same name.
                yield from self._content(body, {name: str(value), **values}, depth + 1)

    def _filled(self, text: str, values: Mapping[str, str]) -> str:
        def value_of(use: re.Match[str]) -> str:
            value = values.get(use[1].strip(), use[0])
            self._spend(0.1 + len(value) / _CHARACTERS_PER_ELEMENT)
            return value

        if not values or "$(" not in text:
            return text
        self._spend(len(text) / _CHARACTERS_PER_ELEMENT)
        return _USE.sub(value_of, text)

    def _spend(self, elements: float, depth: int = 0) -> None:
        """Rounds and text count as parts of an element, since either can explode too."""
        self._room -= elements
        if self._room < 0 or depth > limits.XML_DEPTH:
            message = (
                f"The plates expand to more than {limits.XML_ELEMENTS:,} elements or "
                f"{limits.XML_DEPTH} levels. Check their ranges."
            )
            raise refusal_at(self._line, "limit_exceeded", message)
