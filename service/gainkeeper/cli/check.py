"""Checking a file without a service, with the functions that the API's routes call."""

from collections import Counter
from pathlib import Path

from gainkeeper.cli.inputs import BeastOptions, read
from gainkeeper.cli.tables import print_plan
from gainkeeper.cli.terminal import plural, print_findings, print_json, say
from gainkeeper.errors import RefusalError, invalid
from gainkeeper.runs.config import read_config
from gainkeeper.runs.lifecycle import validate_config
from gainkeeper.schemas.beast import BeastAnalysis
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunView
from gainkeeper.validation import decode


def check_file(file: Path, beast: BeastOptions, *, as_json: bool) -> set[str]:
    """Print the verdict, and give the severities in it."""
    try:
        content = read(file, beast)
        view = _validated(content) if isinstance(content, bytes) else content
    except RefusalError as refusal:
        if as_json:
            print_json(refusal.problem())
        else:
            print_findings(refusal.findings)
            say(f"{file}: {_tally(refusal.findings)}.", "bold")
        return {"error"}

    if as_json:
        print_json(view)
    else:
        print_plan(view)
        print_findings(view.findings, view)
        release = f" under BEAST {view.beast_version}" if isinstance(view, BeastAnalysis) else ""
        say(f"{file}: {_tally(view.findings)}{release}.", "bold")
    return {finding.severity for finding in view.findings}


def _validated(content: bytes) -> RunView:
    document = decode(content)
    if isinstance(document, dict) and "format" in document:
        message = "This is a snapshot, not a configuration. `gainkeeper import` makes a run of it."
        raise invalid("invalid_value", ("format",), message)
    return validate_config(read_config(document))


def _tally(findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    if counts["error"]:
        return plural(counts["error"], "error")
    return f"no errors, {plural(counts['warning'], 'warning')}"
