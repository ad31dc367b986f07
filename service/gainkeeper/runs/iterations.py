"""How far a fit has come. A run's steps count only proposals, of which a fit may report none."""

from typing import TypedDict

from gainkeeper.schemas.runs import Snapshot


class Iterations(TypedDict):
    iterations: int | None
    planned_iterations: int | None


def iterations_of(state: Snapshot) -> Iterations:
    """Without operators, `planned_steps` is the plan of the estimates."""
    statistics = state.statistics.values()
    counts = [statistic.count for statistic in statistics]
    plans = [statistic.planned_iterations for statistic in statistics]
    if not state.operators:
        rows = [regression.count for regression in state.regressions.values()]
        counts = counts or rows + [covariance.count for covariance in state.covariances.values()]
        plans = [plan or state.planned_steps for plan in plans] or [state.planned_steps]
    return Iterations(
        iterations=max(counts, default=None),
        planned_iterations=max(filter(None, plans), default=None) if counts else None,
    )
