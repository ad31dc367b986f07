"""What a sound configuration may still get wrong, judged on the state that it will run with."""

from collections.abc import Iterator

from gainkeeper.estimators.saem.advice import check_schedule
from gainkeeper.gains.checks import check_settles
from gainkeeper.operators.horizon import check_delay, horizon_of
from gainkeeper.operators.reach import check_reach
from gainkeeper.runs.state import Run
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunConfig


def advise(config: RunConfig, run: Run) -> Iterator[Finding]:
    state = run.state
    if horizon := horizon_of(state):
        yield from check_delay(state, horizon)
        for index, operator in enumerate(config.operators):
            stored = state.operators[operator.id]
            yield from check_reach(horizon, operator, stored, f"operators[{index}]")
    # Where there are operators, the run's steps are their proposals and not iterations.
    iterations = None if config.operators else config.planned_steps
    for index, statistic in enumerate(config.statistics):
        planned = statistic.planned_iterations or iterations
        yield from check_schedule(state.statistics[statistic.id], planned, f"statistics[{index}]")
    for index, regression in enumerate(config.regressions):
        yield from check_settles(regression.gain, f"regressions[{index}].gain")
    for index, covariance in enumerate(config.covariances):
        yield from check_settles(covariance.gain, f"covariances[{index}].gain")
