"""State files: XML for the model, then a comment whose JSON holds each operator's tuning."""

import json
import re
from collections.abc import Iterator
from html import unescape
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from gainkeeper.beast.selection import NO_ID
from gainkeeper.errors import RefusalError, invalid, moved, quote
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Model
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.validation import decode, validate

_OPENING, _CLOSING = "<itsabeastystatewerein", "</itsabeastystatewerein>"
_TREE = re.compile(r"<statenode id='([^'<>]*+)'>\s*+(\([^<]*+)")
_UNNAMED = "unknown"
_LARGEST_COUNT = 2**31 - 1

JavaCount = Annotated[int, Field(ge=0, le=_LARGEST_COUNT)]


class Entry(Model):
    """What BEAST stores about an operator."""

    model_config = ConfigDict(extra="ignore")

    id: str
    p: float | Literal["NaN", "Infinity", "-Infinity"]
    accept: JavaCount
    reject: JavaCount
    accept_for_correction: JavaCount = Field(alias="acceptFC")
    reject_for_correction: JavaCount = Field(alias="rejectFC")
    reject_in_operator: JavaCount = Field(0, alias="rejectOp")
    operators: list["Entry"] = Field([], fail_fast=True)

    @model_validator(mode="after")
    def _counts_fit(self) -> Self:
        if self.accept_for_correction > self.accept or self.reject_for_correction > self.reject:
            raise ValueError("`acceptFC` or `rejectFC` exceeds its total. Send the file unchanged")
        return self

    @property
    def has_id(self) -> bool:
        return self.id != _UNNAMED

    @property
    def failed(self) -> int:
        return min(self.reject_in_operator, self.reject)


class _Tuning(Model):
    operators: list[Entry] = Field(fail_fast=True, max_length=limits.OPERATORS)


class StateFile(NamedTuple):
    model: str
    """All up to the end of the XML."""
    written: list[dict[str, Any]]
    """The entries as they stand, with the fields that only BEAST understands."""
    entries: list[Entry]

    @property
    def trees(self) -> dict[str, str]:
        """In Newick, by id."""
        return {unescape(found[1]): found[2] for found in _TREE.finditer(self.model)}


def read_state(content: bytes) -> StateFile:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as cause:
        message = f"Byte {cause.start} is not valid {cause.encoding.upper()}. Save it as UTF-8."
        raise invalid("not_a_state_file", ("state",), message) from None
    if _OPENING not in text[:1000]:
        message = "This is no BEAST 2 or 3 state file. Send the `.xml.state` that BEAST wrote."
        raise invalid("not_a_state_file", ("state",), message)
    model, _, rest = text.partition(_CLOSING)
    comment = rest.strip()
    if not (comment.startswith("<!--") and comment.endswith("-->")):
        message = (
            "The state file ends before its operators do, so it was cut short, perhaps while "
            "BEAST was writing it. Send a whole one."
        )
        raise invalid("truncated_file", ("state",), message)
    try:
        document = decode(comment.removeprefix("<!--").removesuffix("-->").encode())
        entries = validate(_Tuning, document).operators
    except RefusalError as refusal:
        inside = [moved(finding, ("state", *finding.location)) for finding in refusal.findings]
        raise RefusalError(422, *inside) from None
    return StateFile(model + _CLOSING, document["operators"], entries)


def write_state(content: bytes, run: Snapshot) -> bytes:
    """The state file with the run's values and counts in it, and all else as it was."""
    state = read_state(content)
    written = set()
    for entry in _nested(state.written):
        if operator := run.operators.get(entry["id"]):
            _write_entry(entry, operator)
            written.add(entry["id"])
    missing = [
        key
        for key, operator in run.operators.items()
        if operator.value is not None and key not in written and not key.endswith(NO_ID)
    ]
    if missing or not written:
        what = f"the run's operator {quote(missing[0])}" if missing else "any operator of the run"
        message = f"The file has no entry for {what}. Send the state file of the same analysis."
        raise invalid("state_mismatch", ("state",), message)
    lines = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in state.written)
    # BEAST finds the JSON by counting characters from the end of the XML and of the file.
    return f'{state.model}\n<!--\n{{"operators":[\n{lines}\n]}}\n-->\n'.encode()


def _nested(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for entry in entries:
        yield entry
        yield from _nested(entry.get("operators", []))


def _write_entry(entry: dict[str, Any], operator: OperatorState) -> None:
    if operator.proposals > _LARGEST_COUNT:
        message = (
            f"{quote(entry['id'])} has made {operator.proposals:,} proposals, but BEAST counts "
            f"only to {_LARGEST_COUNT:,}. Write a new run made with `start_from` instead."
        )
        raise invalid("limit_exceeded", ("name",), message)
    if operator.value is not None:
        entry["p"] = operator.value
    entry["accept"] = operator.accepted
    entry["reject"] = operator.proposals - operator.accepted
    entry["acceptFC"] = operator.tuning_accepted
    entry["rejectFC"] = operator.tuning_proposals - operator.tuning_accepted
    for kind in ("rejectIv", "rejectOp"):  # Kinds of rejection, which BEAST only prints.
        if isinstance(entry.get(kind), int):
            entry[kind] = min(entry[kind], entry["reject"])
