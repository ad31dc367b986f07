"""An analysis as its author wrote it, to be edited with every other byte left as it is."""

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from gainkeeper.beast import plates
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element, refusal_at
from gainkeeper.beast.parser import parse_xml
from gainkeeper.beast.repairs import Edit, Release, Repair, repairs
from gainkeeper.beast.selection import Selection

_MARKUP = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>"
    r"""|<(?P<closes>/?)(?P<tag>[\w:.-]++)(?P<attributes>(?:\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'>/]))*+)"""
    r"\s*+(?P<empty>/?)>",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s*([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_MARK = "gainkeeper-place"


@dataclass(slots=True)
class _Span:
    opening: re.Match[str]
    closing: re.Match[str]


class Source:
    def __init__(self, content: bytes, variables: Mapping[str, str]) -> None:
        """To learn where each element stands, the reader gets a copy with each tag marked."""
        self._variables = variables
        self._encoding = json.detect_encoding(content).removesuffix("-sig")
        self._text = content.decode(self._encoding, "surrogateescape")
        spans = list(_spans(self._text))
        ends = (span.opening.end("tag") for span in spans)
        marked = self._spliced((end, end, f' {_MARK}="{n}"') for n, end in enumerate(ends))
        root = plates.expand(parse_xml(io.BytesIO(marked), variables))
        self._places = {
            e: int(e.attributes.pop(_MARK)) for e in root.walk() if _MARK in e.attributes
        }
        self._spans = {place: spans[place] for place in self._places.values()}
        self._copies = Counter(self._places.values())
        self.document = Document(root)
        self.selection = Selection(self.document)

    def place_of(self, element: Element) -> int | None:
        """The same for all copies that a plate makes. None for an element from a variable."""
        return self._places.get(element)

    def is_written_once(self, element: Element) -> bool:
        return element in self._places and self._copies[self._places[element]] == 1

    def repaired(self, release: Release) -> tuple["Source", list[Repair]]:
        found = repairs(self.document, self.selection, release)
        edits = [edit for repair in found for edit in repair.edits]
        return Source(self.edited(edits), self._variables) if edits else self, found

    def edited(self, edits: Iterable[Edit], end_of_run: str = "") -> bytes:
        changes: dict[int, dict[str, str | None]] = defaultdict(dict)
        removed = []
        for element, attributes in edits:
            if attributes is None:
                removed.append(element)
            else:
                changes[self._required_place(element)].update(attributes)
                removed += (child for child in element.children if child.role in attributes)
        end = self._spans[self._required_place(self.selection.chain)].closing.start()
        splices = [(end, end, end_of_run), *map(self._removal, removed)]
        for place, attributes in changes.items():
            opening = self._spans[place].opening
            splices.append((*opening.span("attributes"), _with(opening["attributes"], attributes)))
        return self._spliced(sorted(splices))

    def _required_place(self, element: Element) -> int:
        if element not in self._places:
            message = (
                "This element comes from a variable, and must be edited. Write it in the file."
            )
            raise refusal_at(element.line, "invalid_variable", message)
        return self._places[element]

    def _removal(self, element: Element) -> tuple[int, int, str]:
        span = self._spans[self._required_place(element)]
        start = span.opening.start()
        while self._text[start - 1].isspace():
            start -= 1
        return start, span.closing.end(), ""

    def _spliced(self, splices: Iterable[tuple[int, int, str]]) -> bytes:
        pieces, done = [], 0
        for start, end, text in splices:
            if start >= done:  # Otherwise it lies in an element that was removed.
                pieces += [self._text[done:start], text]
                done = end
        return "".join([*pieces, self._text[done:]]).encode(self._encoding, "surrogateescape")


def _spans(text: str) -> Iterator[_Span]:
    """In the order of the file. The reader refuses one whose tags do not match."""
    unclosed: list[_Span] = []
    for found in _MARKUP.finditer(text):
        if found["closes"] and unclosed:
            unclosed.pop().closing = found
        elif found["tag"] and not found["closes"]:
            yield (span := _Span(found, found))
            if not found["empty"]:
                unclosed.append(span)


def attribute(name: str, value: str) -> str:
    return f" {name}={_quoted(value)}"


def _quoted(value: str) -> str:
    """Character references read the same whatever encoding the file declares."""
    return quoteattr(value).encode("ascii", "xmlcharrefreplace").decode()


def _with(written: str, changes: Mapping[str, str | None]) -> str:
    new = dict(changes)

    def changed(found: re.Match[str]) -> str:
        if found[1] not in new:
            return found[0]
        value = new.pop(found[1])
        return "" if value is None else found[0].removesuffix(found[2]) + _quoted(value)

    kept = _ATTRIBUTE.sub(changed, written)
    return kept + "".join(
        attribute(name, value) for name, value in new.items() if value is not None
    )
