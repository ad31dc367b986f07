"""Runs as tables. The operators' columns are named as BEAST names them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from gainkeeper.cli.terminal import plural, print_table
from gainkeeper.schemas.operators import OperatorView
from gainkeeper.schemas.runs import RunSummary, RunView

NONE = "-"
_SHOWN_NUMBERS = 6


def number(value: float | None, form: str = ".4g") -> str:
    return NONE if value is None else format(value, form)


def progress_of(run: RunSummary | RunView) -> str:
    def against(count: int, planned: int | None, noun: str) -> str:
        return f"{count:,} of {plural(planned, noun)}" if planned else plural(count, noun)

    proposals = against(run.steps, run.planned_steps, "proposal")
    if run.iterations is None:
        return proposals
    iterations = against(run.iterations, run.planned_iterations, "iteration")
    return f"{iterations}, {proposals}" if run.steps else iterations


def print_runs(runs: Iterable[RunSummary]) -> None:
    print_table(
        ["Run", "Progress", ">Reports", "Updated"],
        (
            [
                run.name,
                progress_of(run),
                f"{run.reports:,}",
                f"{run.updated_at.astimezone():%Y-%m-%d %H:%M:%S}",
            ]
            for run in runs
        ),
    )


def print_plan(view: RunView) -> None:
    """A run that has yet to start."""
    print_table(
        ["Operator", ">Start", ">Pr(m)", ">Target", ">Exponent", "Source", "Reach"],
        (
            [key, number(o.value), f"{o.probability:.3f}", *_rule(o), _reach(o)]
            for key, o in view.operators.items()
        ),
    )
    _print_estimates(view)


def print_progress(view: RunView) -> None:
    counts = [">#accept", ">#reject", ">Pr(m)", ">Pr(acc|m)"]
    print_table(
        ["Operator", ">Tuning", *counts, ">Target", ">Exponent", "Source"],
        (
            [key, number(operator.value), *_counts(operator), *_rule(operator)]
            for key, operator in view.operators.items()
        ),
    )
    _print_estimates(view)


def _counts(operator: OperatorView) -> list[str]:
    made, accepted = operator.proposals, operator.accepted
    share = number(accepted / made if made else None, ".3f")
    return [f"{accepted:,}", f"{made - accepted:,}", f"{operator.probability:.3f}", share]


def _rule(operator: OperatorView) -> list[str]:
    if operator.value is None:
        return [NONE] * 3
    return [number(operator.target_acceptance), _exponent(operator.gain), operator.gain_source]


def _exponent(gain: Any) -> str:
    return number(gain.exponent, "g") if gain.kind == "power" else str(gain.kind)


def _reach(operator: OperatorView) -> str:
    if operator.value is not None and operator.next_gain is None:
        return "not tuned"
    if operator.reach is None or not operator.probability:
        return NONE
    return f"{operator.reach.lowest:.3g} to {operator.reach.highest:.3g}"


def _print_estimates(view: RunView) -> None:
    print_table(
        ["Statistic", ">Count", ">Exponent", ">Next gain", "Value"],
        (
            [
                key,
                f"{s.count:,}",
                _exponent(s.gain),
                number(s.next_gain),
                _numbers(s.value, s.names),
            ]
            for key, s in view.statistics.items()
        ),
    )
    print_table(
        ["Regression", ">Count", "Method", "Coefficients"],
        (
            [key, f"{r.count:,}", r.method, _numbers(r.coefficients)]
            for key, r in view.regressions.items()
        ),
    )
    print_table(
        ["Covariance", ">Count", ">Dimension", "Mean"],
        (
            [key, f"{c.count:,}", str(len(c.mean)), _numbers(c.mean)]
            for key, c in view.covariances.items()
        ),
    )


def _numbers(array: Any, names: list[str] | None = None) -> str:
    first = [number(value) for value in islice(_flat(array), _SHOWN_NUMBERS + 1)]
    if names and array is not None:
        first = [f"{name} = {value}" for name, value in zip(names, first, strict=False)]
    return ", ".join(first if len(first) <= _SHOWN_NUMBERS else [*first[:-1], "..."])


def _flat(array: Any) -> Iterator[float | None]:
    if isinstance(array, list):
        for item in array:
            yield from _flat(item)
    else:
        yield array
