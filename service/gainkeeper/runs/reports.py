"""Applying a report: one round of results from a live sampler."""

from collections.abc import Mapping
from typing import Any

from gainkeeper.estimators.base import ESTIMATORS, require_storable
from gainkeeper.numerics.thinning import Point, slot
from gainkeeper.operators import scales
from gainkeeper.operators import update as tuning
from gainkeeper.operators.stages import Circumstances, is_tunable
from gainkeeper.runs import chains, views
from gainkeeper.runs.counts import count_request
from gainkeeper.runs.state import Outcome, PartKey, Run, require_part, require_run
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import invalid
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.reports import Report
from gainkeeper.schemas.runs import Snapshot
from gainkeeper.validation import decode, validate

Points = dict[PartKey, list[Point]]


def read_report(body: bytes) -> tuple[Report, bytes]:
    """The report, and the digest by which a repeat of it is known."""
    document = decode(body)
    report = validate(Report, document)
    return report, chains.digest_of(document) if report.writer else b""


def apply_body(name: str, body: bytes, run: Run | None) -> Outcome:
    return apply_report(name, *read_report(body), run)


def apply_report(name: str, report: Report, digest: bytes, run: Run | None) -> Outcome:
    chain = chains.find_writer(run, report)
    run = require_run(run, name)
    if chain is not None and chains.is_repeat(run.chains[chain], report, digest):
        return Outcome(run, run.chains[chain].answer)

    points: Points = {}
    before, then = run.state, run.circumstances()
    handed = {} if chain is None else run.chains[chain].handed
    operators = _tune(before, then, report, handed, points)
    state = count_request(
        before,
        steps=sum(batch.proposals for batch in report.operators.values()),
        tuning_calls=sum(
            batch.proposals for key, batch in report.operators.items() if is_tunable(operators[key])
        ),
        operators=operators,
        **_estimate(before, report, points),
    )
    if any(before.statistics[key].value is None for key in report.statistics):
        require_storable(state)  # A first observation has set a statistic's size.

    run = chains.advance(run.changed(state=state), chain)
    answer = views.report_answer(run, report, chain, then.stage)
    return Outcome(*chains.remember(run, chain, digest, answer), points)


def _tune(
    state: Snapshot,
    circumstances: Circumstances,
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
            raise invalid("invalid_value", f"operators.{key}.value", message)
        used = handed.get(key) if batch.value is None else batch.value
        after = operators[key] = tuning.take_report(before, batch, used, circumstances)
        if slot(after.proposals) > slot(before.proposals):
            points["operators", key] = [tuning.point_of(after, circumstances)]
    return operators


def _estimate(state: Snapshot, report: Report, points: Points) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    for section, estimator in ESTIMATORS.items():
        if batches := getattr(report, section):
            sections[section] = dict(getattr(state, section))
            for key, batch in batches.items():
                before, path = require_part(state, section, key), f"{section}.{key}"
                after, points[section, key] = estimator.absorb(before, batch, path)
                if after.count > limits.COUNT:
                    raise invalid(
                        "limit_exceeded", path, "Counts end at 2^53 − 1. Start a new run."
                    )
                sections[section][key] = after
    return sections
