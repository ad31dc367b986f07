"""From a BEAST analysis, and perhaps its state file, to a configuration and a snapshot."""

from collections.abc import Iterator, Mapping
from math import fsum
from typing import BinaryIO

from gainkeeper.beast import messages, plates, resume, version_findings, versions
from gainkeeper.beast.config import ConfigBuilder
from gainkeeper.beast.document import Document
from gainkeeper.beast.parser import parse_xml
from gainkeeper.beast.selection import Selection
from gainkeeper.beast.state import read_state
from gainkeeper.errors import RefusalError, refuse_errors
from gainkeeper.runs.config import load, read_config
from gainkeeper.runs.lifecycle import validate_config
from gainkeeper.schemas.beast import BeastAnalysis, BeastVersion, DeclaredOperator
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunConfig, RunView


def analyse(
    xml: BinaryIO,
    *,
    state: bytes | None = None,
    variables: Mapping[str, str] | None = None,
    beast_version: str | None = None,
) -> BeastAnalysis:
    """`xml` must be seekable. What BEAST or the service could not run raises `RefusalError`."""
    stated = versions.named(beast_version) if beast_version else None
    root = parse_xml(xml, variables or {})
    document = Document(plates.expand(root))
    selection = Selection(document)
    elements = [member.element for member in selection.members]
    version, *alternatives = (stated,) if stated else versions.likely(document, elements)
    builder = ConfigBuilder(document, selection, version)
    try:
        config = read_config(builder.config)
        start, view = load(config).state, _validated(config, selection)
    except RefusalError as refusal:
        flawed = {finding.line for finding in document.findings if finding.severity == "error"}
        further = (messages.located(f, selection, builder.classes) for f in refusal.findings)
        refuse_errors(_in_order(document.findings + [f for f in further if f.line not in flawed]))
        raise

    resume.warn_of_losses(document, selection, start)
    snapshot = None
    if state is not None:
        snapshot = resume.restore(document, selection, start, read_state(state).entries)
    if "2.8.0-rc2" in alternatives:
        version_findings.note_slides(
            document, selection, snapshot or start, resumed=snapshot is not None
        )
    elif not stated and version == "2.7":
        version_findings.note_beast_3(document, builder)
    findings = _in_order([*document.findings, *_advice(view, selection, builder, version)])
    refuse_errors(findings)
    return BeastAnalysis(
        **vars(view) | {"findings": findings},
        beast_version=version,
        declared=list(_declared(document, selection, builder)),
        config=config,
        snapshot=snapshot,
    )


def _validated(config: RunConfig, selection: Selection) -> RunView:
    """A sampler's children weigh 0, but are picked. Advice takes each to get an equal part."""
    view = validate_config(config)
    shares = {member: member.share or 0 for member in selection.members}
    for sampler in selection.members:
        if sampler.children:
            part, shares[sampler] = shares[sampler] / len(sampler.children), 0
            for child in sampler.children:
                shares[child] += part
    spread = [o.replace(weight=w) for o, w in zip(config.operators, shares.values(), strict=True)]
    if spread == config.operators or not any(shares.values()):
        return view
    advised = validate_config(config.replace(operators=spread))
    for key, operator in view.operators.items():
        operator.reach = advised.operators[key].reach
    return view.model_copy(update={"findings": advised.findings})


def _advice(
    view: RunView, selection: Selection, builder: ConfigBuilder, version: BeastVersion
) -> Iterator[Finding]:
    slides = {member for member, known in builder.classes.items() if known.is_slide}
    for finding in view.findings:
        member = messages.member_of(finding, selection)
        if finding.code == "short_reach" and member in slides:
            finding = messages.with_slide_remedy(finding, view.operators[member.key], version)
        yield messages.located(finding, selection, builder.classes)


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
