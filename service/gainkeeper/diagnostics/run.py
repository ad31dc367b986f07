"""Signs of trouble in a run's history. Their absence is no proof of convergence."""

from collections.abc import Iterator, Sequence

from gainkeeper.diagnostics.operators import Outlook, check_operator
from gainkeeper.diagnostics.residuals import check_residuals
from gainkeeper.diagnostics.statistics import check_statistic
from gainkeeper.numerics.thinning import Point
from gainkeeper.operators.scales import lies_on
from gainkeeper.runs.history import Past, Row, courses
from gainkeeper.runs.views import alerts
from gainkeeper.schemas.diagnostics import Diagnostics
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.history import EventKind
from gainkeeper.schemas.operators import Scale


def diagnose(past: Past) -> Diagnostics:
    run = past.run
    return Diagnostics(name=run.name, revision=run.revision, findings=list(_findings(past)))


def _findings(past: Past) -> Iterator[Finding]:
    run, state, course_of = past.run, past.run.state, courses(past)
    switched = _last_revision(past, "switched")
    restarted = max(switched, _last_revision(past, "restarted"))

    planned_left = max(0, (state.planned_steps or 0) - state.steps)
    outlook = Outlook(run.circumstances(), planned_left, len(state.operators))
    for key, operator in state.operators.items():
        yield from alerts(run, [key])
        since = restarted if operator.gain.kind == "dual_averaging" else switched
        points = _comparable(course_of["operators", key], since, operator.scale)
        yield from check_operator(operator, points, outlook, f"operators.{key}")

    traces = {key: _comparable(course_of["statistics", key], switched) for key in state.statistics}
    traced = sum(len(points[-1].value) for points in traces.values())
    for key, statistic in state.statistics.items():
        yield from check_statistic(statistic, traces[key], traced, f"statistics.{key}")
    for key, regression in state.regressions.items():
        yield from check_residuals(regression, f"regressions.{key}")


def _last_revision(past: Past, kind: EventKind) -> int:
    return max((event.revision for event in past.events if event.kind == kind), default=0)


def _comparable(course: Sequence[Row], since: int, scale: Scale = "identity") -> list[Point]:
    """The points from a revision on that lead up to the present.

    A snapshot that was put back may come from another run, and then the earlier points do not.
    """
    points = [Point(*course[-1][:-1])]
    for *fields, revision in reversed(course[:-1]):
        point, later = Point(*fields), points[-1]
        if (
            revision < since
            or len(point.value) != len(later.value)
            or not 0 <= later.accepted - point.accepted <= later.at - point.at
            or (point.value and not lies_on(scale, point.value[0]))
        ):
            break
        points.append(point)
    return points[::-1]
