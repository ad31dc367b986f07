"""From any files, in any order, to one verdict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gainkeeper.beast.variables import read_variables
from gainkeeper.checks.kinds import KnownFile, beside_analysis
from gainkeeper.errors import info, invalid, quote, warning
from gainkeeper.schemas import limits
from gainkeeper.schemas.checks import (
    AnyCheck,
    CheckedAnalysis,
    CheckedConfiguration,
    CheckedFile,
    CheckedFit,
    CheckedOutput,
    CheckOptions,
    FileKind,
)
from gainkeeper.schemas.findings import Finding

Files = Mapping[FileKind, KnownFile]


class _Subject(NamedTuple):
    """Something to check. Each judge imports its own libraries, which the others are spared."""

    needs: tuple[FileKind, ...]
    """Any one of these."""
    also_reads: tuple[FileKind, ...]
    options: tuple[str, ...]
    judge: Callable[[Files, CheckOptions], AnyCheck]


def _analysis(files: Files, options: CheckOptions) -> CheckedAnalysis:
    from gainkeeper.beast.analysis import analyse

    variables = read_variables(files["variables"].read()) if "variables" in files else {}
    result = analyse(
        files["beast_analysis"].open(),
        state=files["beast_state"].read() if "beast_state" in files else None,
        log=files["beast_log"].open() if "beast_log" in files else None,
        variables=variables | read_variables(options.variables.encode(errors="replace")),
        beast_version=options.beast_version,
    )
    return CheckedAnalysis(**vars(result), files=[])


def _output(files: Files, _options: CheckOptions) -> CheckedOutput:
    from gainkeeper.beast import outcome, trace
    from gainkeeper.beast.state import read_state

    result = CheckedOutput(findings=[], files=[])
    if "beast_state" in files:
        entries = read_state(files["beast_state"].read()).entries
        result.stored = outcome.stored_operators(entries)
        result.findings += outcome.judge_alone(entries)
    if "beast_log" in files:
        result.trace = trace.summarise(files["beast_log"].open())
        result.findings.append(trace.judge(result.trace, None, can_tune=True))
    return result


def _configuration(files: Files, _options: CheckOptions) -> CheckedConfiguration:
    from gainkeeper.runs.config import parse_config
    from gainkeeper.runs.lifecycle import validate_config

    config = parse_config(files["configuration"].read(limits.BODY_BYTES))
    return CheckedConfiguration(**vars(validate_config(config)), files=[])


def _fit(files: Files, options: CheckOptions) -> CheckedFit:
    from gainkeeper.saem_files.verdict import check_fit

    fit = check_fit(files["saem_trace"].read(limits.FIT_BYTES), options.exploration)
    return CheckedFit(**vars(fit), files=[])


_SUBJECTS = (
    _Subject(
        ("beast_analysis",),
        ("beast_state", "beast_log", "variables"),
        ("variables", "beast_version"),
        _analysis,
    ),
    _Subject(("beast_state", "beast_log"), (), (), _output),
    _Subject(("configuration",), (), (), _configuration),
    _Subject(("saem_trace",), (), ("exploration",), _fit),
)
"""The first whose file is there is checked."""


def check_files(given: Sequence[KnownFile], options: CheckOptions) -> AnyCheck:
    """What cannot be checked, or has errors, raises `RefusalError`."""
    files = sorted(given, key=lambda file: file.name)
    if any(file.kind == "beast_analysis" for file in files):
        files = [beside_analysis(file) for file in files]
    subject = next((s for s in _SUBJECTS if any(f.kind in s.needs for f in files)), None)
    if subject is None:
        raise files[0].refusal(("files",))
    used = _one_of_each(files, subject.needs + subject.also_reads)
    for option in options.model_dump(exclude_defaults=True).keys() - subject.options:
        main = next(used[kind] for kind in subject.needs if kind in used)
        message = f"This option does not apply to {main.description}. Drop it."
        raise invalid("invalid_value", (option,), message)

    result = subject.judge(used, options)
    result.files = [
        CheckedFile(name=f.name, kind=f.kind, description=f.description, used=f.kind in used)
        for f in files
    ]
    result.findings += _unused([file for file in files if file.kind not in used])
    return result


def _one_of_each(files: list[KnownFile], kinds: tuple[FileKind, ...]) -> Files:
    used: dict[FileKind, KnownFile] = {}
    for file in files:
        if file.kind in kinds and (first := used.setdefault(file.kind, file)) is not file:
            message = (
                f"{quote(first.name)} and {quote(file.name)} are each {file.description}. "
                "Give one at a time."
            )
            raise invalid("too_many_files", ("files",), message)
    return used


def _unused(files: list[KnownFile]) -> Iterator[Finding]:
    """A warning if the user may think that the file has passed, or has counted."""
    readable = {kind for subject in _SUBJECTS for kind in subject.needs + subject.also_reads}
    for file in files:
        note = warning if file.kind in (*readable, "empty", "unknown") else info
        message = f"{quote(file.name)} was not used: it is {file.description}. {file.remedy}"
        yield note("file_not_used", ("files",), message)
