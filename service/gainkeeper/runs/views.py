"""A run as the service shows it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.numerics.thinning import Point
from gainkeeper.operators import views
from gainkeeper.operators.reach import horizon_of, reach_within
from gainkeeper.operators.stages import stage_of
from gainkeeper.operators.update import point_of, warnings_of, warnings_of_report
from gainkeeper.runs.iterations import iterations_of
from gainkeeper.runs.state import PartKey, Run, parts, tunes_weights
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.reports import Report
from gainkeeper.schemas.runs import ChainView, ReportAnswer, RunConfig, RunView, Snapshot
from gainkeeper.schemas.weights import WeightsView
from gainkeeper.weights import views as weights


def operator_warnings(run: Run, operator_ids: Iterable[str]) -> Iterator[Finding]:
    for operator_id in operator_ids:
        yield from warnings_of(run.state.operators[operator_id], ("operators", operator_id))


def _weights(run: Run, chains: int) -> WeightsView | None:
    state = run.state
    if state.weights is None:
        return None
    return weights.view(state.weights, chains, tuning=tunes_weights(state))


def _report_warnings(state: Snapshot, report: Report) -> Iterator[Finding]:
    for key, batch in report.operators.items():
        if batch.mean_acceptance == 1:
            yield from warnings_of_report(state.operators[key], batch, ("operators", key))


def view(run: Run, notes: Sequence[Finding] = (), writer: str | None = None) -> RunView:
    state, context = run.state, run.context()
    estimates: dict[str, Any] = {
        section: {key: estimator.view(part) for key, part in getattr(state, section).items()}
        for section, estimator in ESTIMATORS.items()
    }
    response = RunView(
        name=run.name,
        revision=run.revision,
        steps=state.steps,
        chains={name: ChainView(sequence=chain.sequence) for name, chain in run.chains.items()},
        findings=[
            *notes,
            *run.advice,
            *operator_warnings(run, state.operators),
            *weights.warnings(state.weights),
        ],
        weights=_weights(run, context.chains),
        identity=run.lineage.identity or None,
        writer=writer,
        schedule=state.schedule,
        delay_count=state.delay_count,
        planned_steps=state.planned_steps,
        **iterations_of(state),
        operators={key: views.view(part, context) for key, part in state.operators.items()},
        **estimates,
    )
    for key, probability in response.weights.probabilities.items() if response.weights else ():
        response.operators[key].probability = probability
    return response


def view_at_load(run: Run, config: RunConfig, notes: Sequence[Finding] = ()) -> RunView:
    """The view, with how far each operator can travel in the planned steps."""
    response = view(run, notes)
    if horizon := horizon_of(run.state):
        for operator in config.operators:
            stored = run.state.operators[operator.id]
            response.operators[operator.id].reach = reach_within(horizon, operator, stored)
    return response


def report_response(run: Run, report: Report, chain: str | None, before: Snapshot) -> ReportAnswer:
    state, context = run.state, run.context()
    touched = report.operators if context.stage is stage_of(before)[0] else state.operators
    operators = {
        key: views.progress(state.operators[key], context, report.operators.get(key))
        for key in touched
    }
    estimates: dict[str, Any] = {
        section: {
            key: estimator.progress(getattr(state, section)[key])
            for key in getattr(report, section)
        }
        for section, estimator in ESTIMATORS.items()
    }
    return ReportAnswer(
        name=run.name,
        revision=run.revision,
        steps=state.steps,
        chains={} if chain is None else {chain: ChainView(sequence=run.chains[chain].sequence)},
        findings=[
            *operator_warnings(run, operators),
            *_report_warnings(state, report),
            *weights.warnings(state.weights if report.watch else None),
        ],
        weights=report.watch and _weights(run, context.chains),
        operators=operators,
        **estimates,
    )


def present_points(run: Run) -> dict[PartKey, list[Point]]:
    context = run.context()
    return {
        (section, key): [
            point_of(part, context)
            if section == "operators"
            else ESTIMATORS[section].point_of(part)
        ]
        for (section, key), part in parts(run.state)
    }
