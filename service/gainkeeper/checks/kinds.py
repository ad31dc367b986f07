"""What a user's file is, told by its content. Its name says little: `.xml` can be five things."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

from gainkeeper.errors import RefusalError, invalid, quote
from gainkeeper.saem_files.layout import is_table
from gainkeeper.schemas import limits
from gainkeeper.schemas.checks import FileKind
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.validation import require_size

_HEAD_BYTES = 2**18

_PROLOGUE = r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)*+"
_COMMENTS = r"(?:#[^\r\n]*+\s*+)*+"
_SIGNATURES: dict[FileKind, str] = {
    "empty": r"\Z",
    "zip": r"PK\x03\x04",
    "trees": r"(?i)#nexus(?!.*\bbegin\s++(?:data|characters)).*\bbegin\s++trees|\([^\n]*:\d",
    "nexus": r"(?i)#nexus",
    "fasta": r">",
    "monolix_project": r"(?:;[^\n]*+\s*+)*+<(?:DATAFILE|MODEL|FIT|MONOLIX)>",
    "beast_state": _PROLOGUE + r"<itsabeastystatewerein",
    "beauti_template": _PROLOGUE + r"<beast\b.*<(?:beauticonfig|subtemplate|mergewith)\b",
    "beast_1_analysis": _PROLOGUE + r"<beast\b(?![^>]*\bversion\s*=\s*.[23$])[^>]*+>(?!.*<run\b)",
    "beast_analysis": _PROLOGUE + r"(?:<beast\b|\$\(|<[!?])",
    "xml": r"<",
    # A log begins with its whole model as comments, which may outlast the head.
    "beast_log": _COMMENTS + r'(?:"?(?:Sample|state)"?[\t,; ]|\Z)',
    "operator_table": r"(?:Operator analysis\s++)?Operator\s++Tuning\s",
    "beast_json": r'\{\s*+"?version"?\s*+:.*\bbeast\b',
    "snapshot": r'\{.*"format"\s*+:\s*+\d',
    "configuration": r"(?:(?://|#|```)[^\n]*+\s*+)*+[{\[]",
    "variables": r"(?!sep=.\s)[\w.-]++\s*+=",
}
"""The first that matches the start of the text wins."""

_DESCRIPTIONS: dict[FileKind, tuple[str, str]] = {
    "beast_analysis": ("a BEAST analysis", "Check it on its own."),
    "beast_state": ("a BEAST state file", "Give it with its analysis."),
    "beast_log": ("a BEAST trace log", "Give it with its analysis."),
    "variables": ("a list of values for `$(name)`", "Give it with its BEAST analysis."),
    "configuration": ("a JSON configuration", "Check it on its own."),
    "saem_trace": ("a table of estimates by iteration", "Check it on its own."),
    "snapshot": ("a snapshot", "`gainkeeper import` makes a run of it."),
    "beast_1_analysis": (
        "an analysis for BEAST 1 or BEAST X, which tune by other rules",
        "Only analyses for BEAST 2.6, 2.7 and 3 are read.",
    ),
    "beast_json": ("a BEAST analysis in JSON", "Only XML analyses are read."),
    "beauti_template": ("a BEAUti template", "Load it in BEAUti, and save an analysis."),
    "operator_table": ("a table of BEAST's operators", "Give the run's `.state` file instead."),
    "trees": ("a file of trees", "Only a run's XML, `.state` and `.log` files are read."),
    "nexus": ("a NEXUS file", "Make an analysis from it with BEAUti."),
    "fasta": ("a FASTA file", "Make an analysis from it with BEAUti."),
    "monolix_project": ("a Monolix project", "Give its `ChartsData/Saem/CvParam.txt` instead."),
    "zip": ("a zip archive", "Unpack it first."),
    "xml": ("XML whose top element is not `<beast>`", "Give a BEAST 2 or 3 analysis."),
    "empty": ("empty", "Check that it was saved or copied whole."),
    "unknown": (
        "not XML, not JSON, and no other kind that is read",
        "Check that it is the right one.",
    ),
}
"""What each kind is, and what to do if it was given in place of another."""


class KnownFile(NamedTuple):
    name: str
    kind: FileKind
    head: str
    """The start of its text."""
    content: BinaryIO
    """Use `open` or `read`."""

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self.kind][0]

    @property
    def remedy(self) -> str:
        return _DESCRIPTIONS[self.kind][1]

    def refusal(self, path: FieldPath) -> RefusalError:
        code = "beast_1_file" if self.kind == "beast_1_analysis" else "not_an_analysis"
        return invalid(code, path, f"{quote(self.name)} is {self.description}. {self.remedy}")

    def open(self) -> BinaryIO:
        """Unpacked, seekable, and at its start."""
        if isinstance(self.content, gzip.GzipFile):
            with _unpacking(self.name):  # Once through, so that no later read can fail.
                while self.content.read(_HEAD_BYTES):
                    size, what = self.content.tell(), f"Unpacked, {quote(self.name)}"
                    require_size(size, limits.UPLOAD_BYTES, what, "Give a smaller file.")
        self.content.seek(0)
        return self.content

    def read(self, limit: int = limits.SIDE_FILE_BYTES) -> bytes:
        content = self.open().read(limit + 1)
        what = f"As {self.description}, {quote(self.name)}"
        require_size(len(content), limit, what, "Check that it is the right file.")
        return content


def identify(name: str, file: BinaryIO) -> KnownFile:
    """`file` must be seekable."""
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    content = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb")) if is_packed else file
    with _unpacking(name):
        start = content.read(_HEAD_BYTES)
    head = start.decode(json.detect_encoding(start), "replace").lstrip()
    return KnownFile(name, _kind_of(head), head, content)


def _kind_of(head: str) -> FileKind:
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    return "saem_trace" if is_table(head) else "unknown"


def beside_analysis(file: KnownFile) -> KnownFile:
    """JSON without lists or objects in it is a configuration alone, but here the file of `-DF`."""
    is_flat = file.kind == "configuration" and not re.search(r'"\s*+:\s*+[\[{]', file.head)
    return file._replace(kind="variables") if is_flat else file


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        message = f"{quote(name)} is a gzip file that is damaged or cut short. Copy it again."
        raise invalid("truncated_file", ("files",), message) from None
