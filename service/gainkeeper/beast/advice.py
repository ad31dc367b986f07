"""What is likely to go wrong, or has gone wrong, with an analysis that BEAST accepts."""

from collections import defaultdict
from collections.abc import Iterator

from gainkeeper.beast import messages, resume
from gainkeeper.beast.config import ConfigBuilder
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import about
from gainkeeper.beast.forecast import Prospect, warn_of_prospects
from gainkeeper.beast.outcome import Judge
from gainkeeper.beast.remedies import TUNE, listed
from gainkeeper.beast.repairs import Repair, repairs
from gainkeeper.beast.selection import Member, Selection
from gainkeeper.beast.state import StateFile
from gainkeeper.beast.tree_scale import TreeScales
from gainkeeper.beast.versions import spelled
from gainkeeper.diagnostics.operators import RunOutlook
from gainkeeper.errors import info, warning
from gainkeeper.runs.state import Run
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunView, Snapshot

_REPLACED = ("short_reach", "at_bound")
"""A configuration's findings for which the XML and the state file have better evidence."""


class Adviser:
    """`start` is the run as the XML begins it, and `now` as a resume would."""

    def __init__(
        self,
        document: Document,
        selection: Selection,
        builder: ConfigBuilder,
        trees: TreeScales,
        start: Snapshot,
        now: Snapshot,
    ) -> None:
        self._document, self._selection, self._trees = document, selection, trees
        self._classes, self._version = builder.classes, builder.version
        self._start, self._now = start, now

    def findings(self, view: RunView, stored: StateFile | None) -> Iterator[Finding]:
        for finding in view.findings:
            if finding.code == "may_not_settle" and finding.location == ("schedule", "transform"):
                yield self._slow_transform(finding)
            elif finding.code not in _REPLACED:
                yield messages.located(finding, self._selection, self._classes)
        yield from self._inexact_operators()
        prospects = {prospect.member: prospect for prospect in self._prospects(view)}
        outcomes = dict(self._outcomes(stored, prospects)) if stored else {}
        yield from outcomes.values()
        unproven = [
            prospect
            for member, prospect in prospects.items()
            if member not in outcomes and prospect.is_open
        ]
        yield from warn_of_prospects(unproven, self._version.series)
        if not self._now.schedule.auto_optimize:
            message = 'With autoOptimize="false", no operator tunes: each keeps its start.'
            yield about(self._selection.schedule, info("tuning_off", ("schedule",), message))
        elif not stored and any(o.reach and o.gain_exponent == 1 for o in view.operators.values()):
            yield self._limited_reach(unproven)

    def _prospects(self, view: RunView) -> Iterator[Prospect]:
        for member, known in self._classes.items():
            reach = view.operators[member.key].reach
            if reach and (tree := self._trees.restraining(member.element, known)):
                operator = self._now.operators[member.key]
                yield Prospect(member, known, operator, tree, reach.tuned_proposals)

    def _outcomes(
        self, stored: StateFile, prospects: dict[Member, Prospect]
    ) -> Iterator[tuple[Member, Finding]]:
        now = self._now
        planned_left = max(0, (now.planned_steps or 0) - now.steps)
        outlook = RunOutlook(Run("", 0, now).context(), planned_left, len(now.operators))
        judge = Judge(stored.entries, self._version.series, outlook)
        for member, entry in resume.entries_of(self._selection, stored.entries).items():
            start = self._start.operators[member.key]
            if (known := self._classes.get(member)) is None:
                finding = judge.of_unknown_class(member, entry)
            else:
                right = prospects[member].right_step if member in prospects else None
                ended = resume.with_entry(start, entry)
                finding = judge.of_known_class(member, known, start, ended, right)
            if finding:
                yield member, finding

    def _inexact_operators(self) -> Iterator[Finding]:
        version = self._version
        groups: dict[str, list[Repair]] = defaultdict(list)
        for repair in repairs(self._document, self._selection, version.release):
            groups[repair.problem].append(repair)
        for problem, group in groups.items():
            keys, fixed_in = [repair.operator.key for repair in group], group[0].fixed_in
            where = f" before BEAST {spelled(fixed_in)}" if fixed_in else ""
            parts = [f"The posterior is biased by {listed(keys)}{where}.", problem, group[0].remedy]
            if version.series == "2.7":
                parts.append(f"{TUNE} and `run` do that.")
            if fixed_in and not version.is_exact:
                parts.append("If your BEAST is newer, give its release as the BEAST version.")
            first = group[0].operator
            finding = warning("inexact_operator", first.path, " ".join(parts))
            yield about(first.element, finding, keys)

    def _slow_transform(self, finding: Finding) -> Finding:
        """It holds in theory. In practice, a `transform` harms only through a runaway."""
        message = (
            "Under this `transform` the gain shrinks too slowly to guarantee that the values "
            "converge. The state file shows whether they do."
        )
        return about(self._selection.schedule, info(finding.code, finding.location, message))

    def _limited_reach(self, prospects: list[Prospect]) -> Finding:
        message = (
            "Under BEAST's gain 1/n a poor start stays poor, and the XML shows only some poor "
            "starts. Check the state file too, once BEAST has saved one."
        )
        if unjudged := [p.member.key for p in prospects if p.known.is_slide and not p.pivots]:
            message += f" Nothing here gives the height of the tree for {listed(unjudged)}."
        return about(self._selection.chain, info("limited_reach", ("xml",), message))
