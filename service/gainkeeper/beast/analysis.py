"""From a BEAST analysis, and perhaps its state file, to a configuration and a snapshot."""

from collections.abc import Iterator, Mapping
from math import fsum
from typing import BinaryIO

from gainkeeper.beast import messages as wording
from gainkeeper.beast import parser as parsing
from gainkeeper.beast import plates, versions
from gainkeeper.beast import resume as restoring
from gainkeeper.beast import version_findings as doubts
from gainkeeper.beast.config import Settings
from gainkeeper.beast.document import Document
from gainkeeper.beast.selection import Selection
from gainkeeper.beast.state import read_state
from gainkeeper.runs import config as loading
from gainkeeper.runs import lifecycle as opening
from gainkeeper.schemas.beast import BeastAnalysis, BeastVersion, DeclaredOperator
from gainkeeper.schemas.findings import Finding, RefusalError, refuse_errors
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
    root = parsing.parse(xml, variables or {})
    versions.refuse_other_programs(root)
    document = Document(plates.expand(root))
    selection = Selection(document)
    elements = [member.element for member in selection.members]
    version, *alternatives = (stated,) if stated else versions.likely(document, elements)
    settings = Settings(document, selection, version)
    try:
        config = loading.read_config(settings.config)
        start, view = loading.load(config).state, _validated(config, selection)
    except RefusalError as refusal:
        flawed = {finding.line for finding in document.findings if finding.severity == "error"}
        further = (wording.located(f, selection, settings.classes) for f in refusal.findings)
        refuse_errors(_in_order(document.findings + [f for f in further if f.line not in flawed]))
        raise

    restoring.warn_of_losses(document, selection, start)
    snapshot = None
    if state is not None:
        snapshot = restoring.restore(document, selection, start, read_state(state).entries)
    if "2.8.0-rc2" in alternatives:
        doubts.note_slides(document, selection, snapshot or start, resumed=snapshot is not None)
    elif not stated and version == "2.7":
        doubts.note_beast_3(document, settings)
    findings = _in_order([*document.findings, *_advice(view, selection, settings, version)])
    refuse_errors(findings)
    return BeastAnalysis(
        **vars(view) | {"findings": findings},
        beast_version=version,
        declared=list(_declared(document, selection, settings)),
        config=config,
        snapshot=snapshot,
    )


def _validated(config: RunConfig, selection: Selection) -> RunView:
    """A sampler's children weigh 0, but are picked. Advice takes each to get an equal part."""
    view = opening.validate(config)
    shares = {member: member.share or 0 for member in selection.members}
    for sampler in selection.members:
        if sampler.children:
            part, shares[sampler] = shares[sampler] / len(sampler.children), 0
            for child in sampler.children:
                shares[child] += part
    spread = [o.replace(weight=w) for o, w in zip(config.operators, shares.values(), strict=True)]
    if spread == config.operators or not any(shares.values()):
        return view
    advised = opening.validate(config.replace(operators=spread))
    for key, operator in view.operators.items():
        operator.reach = advised.operators[key].reach
    return view.model_copy(update={"findings": advised.findings})


def _advice(
    view: RunView, selection: Selection, settings: Settings, version: BeastVersion
) -> Iterator[Finding]:
    slides = {member for member, known in settings.classes.items() if known.is_slide}
    for finding in view.findings:
        member = wording.member_of(finding, selection)
        if finding.code == "short_reach" and member in slides:
            finding = wording.with_slide_remedy(finding, view.operators[member.key], version)
        yield wording.located(finding, selection, settings.classes)


def _in_order(findings: list[Finding]) -> list[Finding]:
    """A plate repeats its findings with its elements; one of each is enough."""
    distinct = {(finding.path, finding.message): finding for finding in findings}
    return sorted(distinct.values(), key=lambda finding: finding.line or 0)


def _declared(
    document: Document, selection: Selection, settings: Settings
) -> Iterator[DeclaredOperator]:
    total = fsum(member.share or 0 for member in selection.members)
    for member in selection.members:
        known = settings.classes.get(member)
        yield DeclaredOperator(
            id=member.key,
            has_id=bool(member.element.id),
            line=member.element.line,
            class_name=known.name if known else document.spec(member.element) or "",
            weight=member.weight,
            probability=None if member.share is None else member.share / total,
            children=[child.key for child in member.children],
        )
