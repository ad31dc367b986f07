"""From a stream of XML to elements, in memory that does not grow with the sequences."""

import codecs
import json
import string
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import BinaryIO

from lxml import etree

from gainkeeper.beast import variables
from gainkeeper.beast.elements import Element, refusal_at
from gainkeeper.errors import RefusalError, quote
from gainkeeper.schemas import limits

_CHUNK_BYTES = 2**16
_RESIDUES = (string.ascii_letters + "?-").encode()
_DATA_TAGS = {"sequence", "taxon"}
_LONGEST_TEXT = 1_000
_LONGEST_DATES_OR_TREE = 2**18
_SAMPLED_SEQUENCES = 16
_TEXT_FOR_SCALES = 2**22
"""Of all dates, trees and sampled sequences together. Past it, trees are only harder to judge."""
_LONG_ATTRIBUTES = {"range": 2**20, "namespace": 20_000, "operatorPattern": 20_000}
_REMEDIES = {  # By a word in libxml2's message.
    "encoding": "Save the file as UTF-8, or name its encoding in the `<?xml … ?>` line.",
    "entityref": "Write an ampersand as `&amp;`.",
    "entity": "Only entities that the file itself defines are read: write the text in its place.",
}


def parse_xml(file: BinaryIO, given: Mapping[str, str]) -> Element:
    """The root element, with variables replaced. The file is read twice, from its start."""
    file.seek(0)
    encoding = json.detect_encoding(file.read(4))
    # The parser decodes. But variables are replaced before it, on bytes that must extend ASCII.
    wide = None if encoding.startswith("utf-8") else encoding
    values = variables.values_of(_chunks(file, wide), given)
    builder = _Builder()
    parser = etree.XMLParser(
        target=builder,  # type: ignore[call-overload]
        encoding=wide and "utf-8",
        resolve_entities="internal",
        no_network=True,
        huge_tree=True,
    )
    try:
        _feed(parser, builder, variables.substituted(_chunks(file, wide), values))
    except etree.XMLSyntaxError as cause:
        raise _malformed(cause) from None
    try:
        parser.close()
    except etree.XMLSyntaxError as cause:
        if len(builder.open) > 1 or not builder.open[0].children:
            message = "The file ends before its `</beast>`, so it was cut short. Send all of it."
            raise refusal_at(builder.line, "truncated_file", message) from None
        raise _malformed(cause) from None
    return builder.open[0].children[0]


def _chunks(file: BinaryIO, wide: str | None) -> Iterator[bytes]:
    file.seek(0)
    chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
    for chunk in map(str.encode, codecs.iterdecode(chunks, wide, "replace")) if wide else chunks:
        yield chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n")


def _feed(parser: etree.XMLParser, builder: "_Builder", chunks: Iterable[bytes]) -> None:
    """A tag at a time: libxml2's own line numbers stop at 65,535, and give where a tag ends."""
    line, in_sequence = 1, False
    for chunk in chunks:
        was_in_sequence = in_sequence
        in_sequence = len(chunk) >= _CHUNK_BYTES and not chunk.translate(None, _RESIDUES)
        if in_sequence and was_in_sequence:
            continue  # Far inside a long sequence. The parser would hold an attribute whole.
        rest_of_last, *pieces = chunk.split(b"<")
        builder.count_markup(len(pieces) + chunk.count(b"="))
        parser.feed(rest_of_last)
        line += rest_of_last.count(b"\n")
        for piece in pieces:
            builder.line = line
            parser.feed(b"<" + piece)
            line += piece.count(b"\n")


def _malformed(cause: etree.XMLSyntaxError) -> RefusalError:
    reason = " ".join(cause.msg.rsplit(", line ", 1)[0].split())[:200].rstrip(".")
    if "amplification" in reason:
        message = "Entities may expand a file at most fivefold. Write their text in their place."
        return refusal_at(None, "limit_exceeded", message)
    remedy = next(
        (cure for word, cure in _REMEDIES.items() if word in reason.lower()), "Fix it there."
    )
    message = f"This is not well-formed XML: {reason}. {remedy}"
    return refusal_at(cause.lineno, "invalid_xml", message)


class _Builder:
    """The parser's target. It keeps only the starts of a few sequences, and of any long text."""

    def __init__(self) -> None:
        self.line = 1
        self.open = [Element("", {}, 0)]
        self._kept = self._markup = 0
        self._room = _TEXT_FOR_SCALES

    def count_markup(self, pieces: int) -> None:
        """The callbacks count too, since entities can make markup that the file does not show."""
        self._markup += pieces
        if self._markup > limits.XML_MARKUP:
            message = (
                f"A file holds at most {limits.XML_MARKUP:,} pieces of markup, enough for 500,000 "
                "sequences. Leave out the alignments."
            )
            raise refusal_at(self.line, "limit_exceeded", message)

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.count_markup(1)
        element = Element(tag.rpartition("}")[2], {}, self.line)
        if len(self.open) == 1 or element.tag not in _DATA_TAGS:
            self._kept += 1
            element.attributes = {
                name: self._shortened(name, value, attributes) for name, value in attributes.items()
            }
            self.open[-1].children.append(element)
        elif element.tag == "sequence":
            element.text = attributes.get("value", "")[:_LONGEST_TEXT]
        self.open.append(element)
        if self._kept > limits.XML_ELEMENTS or len(self.open) > limits.XML_DEPTH:
            message = (
                f"A file holds at most {limits.XML_ELEMENTS:,} elements besides sequences and "
                f"taxa, nested at most {limits.XML_DEPTH} deep. Send a smaller analysis."
            )
            raise refusal_at(self.line, "limit_exceeded", message)

    def data(self, text: str) -> None:
        self.count_markup(1)
        element = self.open[-1]
        if text.isspace():
            return
        if "traitname" in element.attributes:
            element.text += self._for_scale(text[: _LONGEST_DATES_OR_TREE - len(element.text)])
        elif len(element.text) < _LONGEST_TEXT:
            element.text += text[:_LONGEST_TEXT]

    def end(self, _tag: str) -> None:
        element = self.open.pop()
        if element.tag in _DATA_TAGS:
            self._add_taxon(self.open[-1], element)

    def close(self) -> None:
        pass

    def _add_taxon(self, holder: Element, taxon: Element) -> None:
        """The sample is spread evenly, since close relatives are often listed together."""
        stride = 1 << (holder.taxa // _SAMPLED_SEQUENCES).bit_length()
        if taxon.tag == "sequence" and holder.taxa % stride == 0:
            if len(holder.sequences) == _SAMPLED_SEQUENCES:
                del holder.sequences[1::2]
            holder.sequences.append(self._for_scale(taxon.text))
        holder.taxa += 1

    def _for_scale(self, text: str) -> str:
        text = text[: self._room]
        self._room -= len(text)
        return text

    def _shortened(self, name: str, value: str, attributes: Mapping[str, str]) -> str:
        if name == "newick" or (name == "value" and "traitname" in attributes):
            return self._for_scale(value[:_LONGEST_DATES_OR_TREE])
        if name not in _LONG_ATTRIBUTES:
            return value[:_LONGEST_TEXT]
        if len(value) > _LONG_ATTRIBUTES[name]:
            message = f"{quote(name)} holds at most {_LONG_ATTRIBUTES[name]:,} characters."
            raise refusal_at(self.line, "limit_exceeded", f"{message} Shorten it.")
        return value
