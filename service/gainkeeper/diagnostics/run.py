"""The diagnostics of a whole run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gainkeeper.diagnostics.covariances import check_covariances
from gainkeeper.diagnostics.operators import RunOutlook, check_operator
from gainkeeper.diagnostics.residuals import check_regressions
from gainkeeper.diagnostics.statistics import check_statistics
from gainkeeper.diagnostics.totals import check_totals
from gainkeeper.numerics.thinning import KEPT_NUMBERS, Point
from gainkeeper.operators.scales import lies_on
from gainkeeper.operators.update import averaged_value
from gainkeeper.runs.history import PointRow, StoredHistory, rows_by_part
from gainkeeper.runs.views import operator_warnings
from gainkeeper.schemas.diagnostics import Diagnostics
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.operators import Scale
from gainkeeper.schemas.runs import Section
from gainkeeper.weights import views as weights

_OWN_PROPOSALS = 1_000
"""Until its history has so many, an imported operator is judged by the counts that it brought."""
_ESTIMATE_CHECKS: dict[Section, Callable[[Any, Mapping[str, list[Point]]], Iterator[Finding]]] = {
    "statistics": check_statistics,
    "regressions": check_regressions,
    "covariances": check_covariances,
}


def diagnose(history: StoredHistory) -> Diagnostics:
    run = history.run
    return Diagnostics(name=run.name, revision=run.revision, findings=list(_findings(history)))


def _findings(history: StoredHistory) -> Iterator[Finding]:
    run, state, rows_of = history.run, history.run.state, rows_by_part(history)
    switched = _last_revision(history, "switched")
    restarted = max(switched, _last_revision(history, "restarted"))
    imported = max(_last_revision(history, "imported"), _last_revision(history, "rewound"))

    yield from weights.warnings(state.weights)
    planned_left = max(0, (state.planned_steps or 0) - state.steps)
    outlook = RunOutlook(run.context(), planned_left, len(state.operators))
    for key, operator in state.operators.items():
        yield from operator_warnings(run, [key])
        since = switched if averaged_value(operator) is None else restarted
        points = _comparable(rows_of["operators", key], since, operator.scale)
        is_fresh_import = imported > switched and operator.proposals - points[0].at < _OWN_PROPOSALS
        if is_fresh_import and (finding := check_totals(operator, outlook, ("operators", key))):
            yield finding
        else:
            yield from check_operator(operator, points, outlook, ("operators", key))

    for section, check in _ESTIMATE_CHECKS.items():
        estimates = getattr(state, section)
        traces = {key: _comparable(rows_of[section, key], switched) for key in estimates}
        yield from check(estimates, traces)


def _last_revision(history: StoredHistory, kind: EventKind) -> int:
    return max((event.revision for event in history.events if event.kind == kind), default=0)


def _comparable(trace: Sequence[PointRow], since: int, scale: Scale = "identity") -> list[Point]:
    """The points from a revision on that lead up to the present.

    A snapshot that was put back may come from another run, and then the earlier points do not.
    """
    points = [Point(*trace[-1][:-1])]
    for *fields, revision in reversed(trace[:-1]):
        point, later = Point(*fields), points[-1]
        if (
            revision < since
            or len(point.value[:KEPT_NUMBERS]) != len(later.value[:KEPT_NUMBERS])
            or not 0 <= later.accepted - point.accepted <= later.at - point.at
            or (point.value and not lies_on(scale, point.value[0]))
        ):
            break
        points.append(point)
    return points[::-1]
