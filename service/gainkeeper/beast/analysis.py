"""From a BEAST analysis, and perhaps its state file and log, to findings and a configuration."""

from collections.abc import Iterator, Mapping
from math import fsum
from typing import BinaryIO

from gainkeeper.beast import advice, messages, plates, resume, trace, version_findings, versions
from gainkeeper.beast.config import ConfigBuilder
from gainkeeper.beast.document import Document
from gainkeeper.beast.model import ModelGraph
from gainkeeper.beast.outcome import stored_operators
from gainkeeper.beast.parser import parse_xml
from gainkeeper.beast.selection import Selection
from gainkeeper.beast.state import read_state
from gainkeeper.beast.tree_scale import TreeScales
from gainkeeper.errors import RefusalError, refuse_errors
from gainkeeper.runs.config import load, read_config
from gainkeeper.runs.lifecycle import validate_config
from gainkeeper.schemas import limits
from gainkeeper.schemas.beast import BeastAnalysis, DeclaredOperator
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunConfig, Snapshot


def analyse(
    xml: BinaryIO,
    *,
    state: bytes | None = None,
    log: BinaryIO | None = None,
    variables: Mapping[str, str] | None = None,
    beast_version: str | None = None,
) -> BeastAnalysis:
    """The files must be seekable. What BEAST or the service could not run raises `RefusalError`."""
    stated = versions.named(beast_version) if beast_version else None
    document = Document(plates.expand(parse_xml(xml, variables or {})))
    selection = Selection(document)
    likely = versions.likely(document, [member.element for member in selection.members])
    version = versions.at_least_required(stated or versions.named(likely[0]), document)
    stored = None if state is None else read_state(state)
    model = ModelGraph(document, selection)
    trees = TreeScales(model, stored.trees if stored else {})
    builder = ConfigBuilder(document, selection, version, trees)
    config, start = _loaded(document, selection, builder)
    chain_length = config.planned_steps

    resume.note_losses(document, selection, start, resumed=stored is not None)
    snapshot = stored and resume.restore(document, selection, start, stored.entries)
    if snapshot and chain_length:  # A resume runs the whole `chainLength` again.
        planned = min(snapshot.steps + chain_length, limits.COUNT)
        config = config.replace(planned_steps=planned)
        snapshot = snapshot.replace(planned_steps=planned)
    now = snapshot or start
    if not stated and "2.8.0-rc2" in likely:
        version_findings.note_slides(document, selection, now, resumed=snapshot is not None)
    elif not stated and version.series == "2.7":
        version_findings.note_beast_3(document, builder)
    refuse_errors(_in_order(document.findings))

    view = validate_config(config, now)
    adviser = advice.Adviser(document, selection, builder, trees, start, now)
    findings = [*document.findings, *adviser.findings(view, stored)]
    summary = log and trace.summarise(log, trace.ColumnMovers(model))
    if summary:
        findings.append(trace.judge(summary, chain_length, can_tune=version.series == "2.7"))
    return BeastAnalysis(
        **vars(view) | {"findings": _in_order(findings)},
        beast_version=version.series,
        declared=list(_declared(document, selection, builder)),
        config=config,
        snapshot=snapshot,
        stored=stored and stored_operators(stored.entries),
        trace=summary,
    )


def _loaded(
    document: Document, selection: Selection, builder: ConfigBuilder
) -> tuple[RunConfig, Snapshot]:
    """A refusal lists the configuration's errors with the document's, each at its line."""
    try:
        config = read_config(builder.config)
        return config, load(config).state
    except RefusalError as refusal:
        flawed = {finding.line for finding in document.findings if finding.severity == "error"}
        further = (messages.located(f, selection, builder.classes) for f in refusal.findings)
        refuse_errors(_in_order(document.findings + [f for f in further if f.line not in flawed]))
        raise


def _in_order(findings: list[Finding]) -> list[Finding]:
    """A plate repeats its findings with its elements; one of each is enough."""
    distinct = {(finding.path, finding.message): finding for finding in findings}
    return sorted(distinct.values(), key=lambda finding: finding.line or 0)


def _declared(
    document: Document, selection: Selection, builder: ConfigBuilder
) -> Iterator[DeclaredOperator]:
    total = fsum(member.share or 0 for member in selection.members)
    for member in selection.members:
        known = builder.classes.get(member)
        yield DeclaredOperator(
            id=member.key,
            has_id=bool(member.element.id),
            line=member.element.line,
            class_name=known.name if known else document.spec(member.element) or "",
            weight=member.weight,
            probability=None if member.share is None else member.share / total,
            children=[child.key for child in member.children],
        )
