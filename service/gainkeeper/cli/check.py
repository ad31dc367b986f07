"""Checking files without a service, with the function that the API's route calls."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gainkeeper.checks.files import check_files
from gainkeeper.cli.beast_output import print_output
from gainkeeper.cli.inputs import BeastOptions, opened
from gainkeeper.cli.saem_fit import print_fit
from gainkeeper.cli.tables import print_plan
from gainkeeper.cli.terminal import plural, print_findings, print_json, say
from gainkeeper.errors import RefusalError
from gainkeeper.schemas.beast import BeastOutput
from gainkeeper.schemas.checks import AnyCheck, CheckedAnalysis, CheckedFit
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunView


def print_check(
    paths: Sequence[Path], beast: BeastOptions, exploration: str, *, as_json: bool
) -> set[str]:
    """Print the verdict, and give the severities in it."""
    names = " + ".join(map(str, paths))
    try:
        with opened(paths, beast) as files:
            result = check_files(files, beast.for_check().replace(exploration=exploration))
    except RefusalError as refusal:
        if as_json:
            print_json(refusal.problem())
        else:
            print_findings(refusal.findings)
            say(f"{names}: {_tally(refusal.findings)}.", "bold")
        return {"error"}

    if as_json:
        print_json(result)
    else:
        _print(result)
        under = (
            f" under BEAST {result.beast_version}" if isinstance(result, CheckedAnalysis) else ""
        )
        say(f"{names}: {_tally(result.findings)}{under}.", "bold")
    return {finding.severity for finding in result.findings}


def _print(result: AnyCheck) -> None:
    if isinstance(result, CheckedFit):
        print_fit(result)
        return
    view = result if isinstance(result, RunView) else None
    output = result if isinstance(result, BeastOutput) else None
    if view and not (output and output.stored):
        print_plan(view)
    if output:
        print_output(output, view.operators if view else {})
    print_findings(result.findings, view)


def _tally(findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    if counts["error"]:
        return plural(counts["error"], "error")
    return f"no errors, {plural(counts['warning'], 'warning')}"
