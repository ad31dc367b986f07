"""The weights as the service shows them, with what a chain should watch and when it reports."""

from collections.abc import Iterator
from math import ceil

from gainkeeper.errors import quote, warning
from gainkeeper.numerics.ess import ENOUGH_ESS
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.weights import QuantityView, WeightsHistory, WeightsState, WeightsView
from gainkeeper.weights import traces
from gainkeeper.weights.config import end_of_round

_WATCHING_SHARE = 0.01
"""Of the chain's time."""
_LEAST_WATCHING_SECONDS = 0.06
"""In a round. Where steps are quick, the share alone sees too few jumps to test their mean."""
_FEWEST_WATCHED = 200
"""Of each operator's proposals in a round, whatever it costs."""
_QUIET_SECONDS = 60
_REPORTS_PER_LONG_ROUND = 16


def probabilities(state: WeightsState) -> dict[str, float]:
    return {key: past[-1] for key, past in state.probabilities.items()}


def view(state: WeightsState, chains: int, *, tuning: bool) -> WeightsView:
    return WeightsView(
        tuning=tuning,
        steps=state.steps,
        round=state.round,
        report_after=_lease(state, chains),
        probabilities=probabilities(state),
        watch_every=_watch_every(state),
        trace_every=state.trace_every,
        paired=state.paired,
        speedup=state.speedup,
        quantities=_quantities(state, chains),
    )


def history(state: WeightsState, chains: int) -> WeightsHistory:
    return WeightsHistory(
        steps=state.changed_at,
        probabilities=state.probabilities,
        quantities=_quantities(state, chains),
    )


def warnings(state: WeightsState | None) -> Iterator[Finding]:
    for index, found in enumerate(state.disagreements if state else ()):
        raising, lowering = (
            ", ".join(map(quote, ids[:10])) or "others" for ids in (found.raising, found.lowering)
        )
        yield warning(
            "operators_disagree",
            ("weights", "disagreements", index),
            f"On average {quote(found.quantity)} is raised by {raising} and lowered by {lowering} "
            f"({found.score:.1f} standard errors). Exact operators do neither, so one of these "
            "probably biases the posterior. They are held at their declared weights. Check their "
            "Hastings ratios, or run without each in turn.",
        )


def _lease(state: WeightsState, chains: int) -> int:
    """To the end of the round. A long round has reports within it, to keep the ESS current."""
    end = end_of_round(state)
    quiet = _QUIET_SECONDS / max(state.step_seconds, 1e-9)
    share = ceil((end - state.steps) / chains)
    full_trace = traces.most_rows(len(state.quantities)) * state.trace_every
    return min(share, full_trace, ceil(max(quiet, end / 2 / _REPORTS_PER_LONG_ROUND / chains)))


def _watch_every(state: WeightsState) -> dict[str, int]:
    """Every operator is watched equally often, so a rare one is watched at every proposal."""
    shares, steps = probabilities(state), end_of_round(state) / 2
    seconds = max(_WATCHING_SHARE * state.step_seconds * steps, _LEAST_WATCHING_SECONDS)
    affordable = seconds / state.watch_seconds / len(shares) if state.watch_seconds else 0
    each = max(affordable, _FEWEST_WATCHED)
    return {key: max(1, round(share * steps / each)) for key, share in shares.items()}


def _quantities(state: WeightsState, chains: int) -> dict[str, QuantityView]:
    seconds = sum(trace.steps for trace in state.traces.values()) * state.step_seconds / chains
    return {
        quantity.id: QuantityView(
            guard=quantity.guard,
            ess=ess,
            seconds_left=ess and seconds * max(0, ENOUGH_ESS / ess - 1),
        )
        for quantity, ess in zip(state.quantities, state.ess, strict=True)
    }
