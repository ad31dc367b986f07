"""Applying a report: one round of results from a live sampler."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from gainkeeper.errors import invalid
from gainkeeper.estimators.base import ESTIMATORS
from gainkeeper.numerics.thinning import slot
from gainkeeper.operators import scales
from gainkeeper.operators.stages import RunContext, is_tunable, stage_of
from gainkeeper.operators.update import point_of, update_operator
from gainkeeper.runs import chains, views
from gainkeeper.runs.identity import chain_of
from gainkeeper.runs.state import (
    WEIGHTS,
    Needs,
    Outcome,
    Points,
    Run,
    count_request,
    require_countable,
    require_part,
    require_run,
    require_storable,
    require_weights,
    tunes_weights,
)
from gainkeeper.schemas import limits
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.reports import Report
from gainkeeper.schemas.runs import ReportAnswer, Snapshot
from gainkeeper.validation import decode, validate
from gainkeeper.weights.config import declared_shares
from gainkeeper.weights.update import update_weights


class ParsedReport(NamedTuple):
    report: Report
    digest: bytes
    """By which a retry is recognised."""

    def cost(self) -> float:
        return self.report.cost()

    def cost_of_response(self, state: Snapshot) -> float:
        """A small report can bring back a large factor, or every operator as a stage ends."""
        batches, (_, steps_left) = self.report.operators, stage_of(state)
        if steps_left and sum(batch.proposals for batch in batches.values()) >= steps_left:
            return state.cost()
        named = filter(None, map(state.operators.get, batches))
        return sum(operator.cost() for operator in named if operator.covariance)

    def needs(self) -> Needs:
        named = [(section, key) for section in ESTIMATORS for key in getattr(self.report, section)]
        return [*named, WEIGHTS] if self.report.watch else named


def parse_report(body: bytes) -> ParsedReport:
    document = decode(body)
    report = validate(Report, document)
    return ParsedReport(report, chains.digest_of(document) if report.writer else b"")


def apply_report(name: str, parsed: ParsedReport, run: Run | None) -> Outcome:
    report, digest = parsed

    def respond(after: Run, chain: str | None) -> ReportAnswer:
        return views.report_response(after, report, chain, require_run(run, name).state)

    return chains.apply_once(name, report, digest, run, partial(_apply, report), respond)


def _apply(report: Report, run: Run, handed: Mapping[str, float]) -> tuple[Snapshot, Points]:
    points: Points = {}
    steps = sum(batch.proposals for batch in report.operators.values())
    require_countable(run.state, steps)
    operators = _tune(run.state, run.context(), report, handed, points)
    state = count_request(
        run.state,
        steps=steps,
        tuning_calls=sum(
            batch.proposals for key, batch in report.operators.items() if is_tunable(operators[key])
        ),
        operators=operators,
        **_estimate(run.state, report, points),
    )
    if any(
        estimator.layout(getattr(run.state, section)[key]) is None
        for section, estimator in ESTIMATORS.items()
        for key in getattr(report, section)
    ):
        require_storable(state)  # A first observation has set a size.
    if report.watch:
        chain = chain_of(run, report.writer) if report.writer else ""
        weights, declared = require_weights(state, ("watch",)), declared_shares(state.operators)
        weights = update_weights(
            weights, report.watch, chain, declared, tuning=tunes_weights(state)
        )
        state = state.replace(weights=weights)
    return state, points


def _tune(
    state: Snapshot,
    context: RunContext,
    report: Report,
    handed: Mapping[str, float],
    points: Points,
) -> dict[str, OperatorState]:
    if not report.operators:
        return state.operators
    operators = dict(state.operators)
    for key, batch in report.operators.items():
        before: OperatorState = require_part(state, "operators", key)
        if batch.value is not None and not scales.lies_on(before.scale, batch.value):
            message = (
                f"No value on the {before.scale} scale is {batch.value:g}. "
                "Send the value that the proposals used, or leave it out."
            )
            raise invalid("invalid_value", ("operators", key, "value"), message)
        used = handed.get(key) if batch.value is None else batch.value
        after = operators[key] = update_operator(before, batch, used, context, ("operators", key))
        if slot(after.proposals) > slot(before.proposals):
            points["operators", key] = [point_of(after, context)]
    return operators


def _estimate(state: Snapshot, report: Report, points: Points) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    for section, estimator in ESTIMATORS.items():
        if batches := getattr(report, section):
            sections[section] = dict(getattr(state, section))
            for key, batch in batches.items():
                before, path = require_part(state, section, key), (section, key)
                after, points[section, key] = estimator.update(before, batch, path)
                if after.count > limits.COUNT:
                    raise invalid(
                        "limit_exceeded", path, "Counts end at 2^53 − 1. Start a new run."
                    )
                sections[section][key] = after
    return sections
