"""Files that people send in place of an analysis, told by their first bytes."""

import codecs
import re

from gainkeeper.beast.elements import refusal_at

_KINDS = {
    rb"(?i)#nexus": "a NEXUS file. Make an analysis from it with BEAUti",
    rb">": "a FASTA file. Make an analysis from it with BEAUti",
    rb"\x1f\x8b": "compressed with gzip. Unpack it first",
    rb"PK\x03\x04": "a zip archive. Unpack it first",
    rb"<itsabeastystatewerein": "a state file. Give it as the `state` of its analysis",
    rb'(?s)\{\s*"?version"?\s*:.*\bbeast\b': "a BEAST analysis in JSON. Only XML ones are read",
}


def refuse_known_kinds(head: bytes) -> None:
    head = head.removeprefix(codecs.BOM_UTF8).lstrip()
    for start, kind in _KINDS.items():
        if re.match(start, head):
            raise refusal_at(None, "not_an_analysis", f"This file is {kind}.")
