"""Taking in what a chain has watched, and moving the weights at the end of a round."""

from collections.abc import Mapping
from math import fsum

import numpy as np

from gainkeeper.errors import invalid, quote, refuse_errors, suggest
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.ess import autocorrelation_times, effective_sample_sizes
from gainkeeper.schemas import limits
from gainkeeper.schemas.weights import WatchReport, WeightsState
from gainkeeper.weights import jumps, traces
from gainkeeper.weights.agreement import examined, suspects
from gainkeeper.weights.config import cautious, end_of_round
from gainkeeper.weights.mixing import Mixing
from gainkeeper.weights.solver import CostModel, best_weights

FLOOR = 0.2
"""Of its declared share. What the quantities do not show slows down at most fivefold per step."""
_STEP = 2 / 3
_FEWEST_ROWS = 32
_FEWEST_WATCHED = 10
_TRUSTED_ESS = 5
"""At this smallest ESS in a round, the solution and the cautious weights count equally."""
_RESOLVED_ROWS = 1.5
_SMALLEST_DEVIATION = 1e-100


def update_weights(
    state: WeightsState,
    report: WatchReport,
    chain: str,
    declared: Mapping[str, float],
    *,
    tuning: bool,
) -> WeightsState:
    rows = traces.reported_rows(report, len(state.quantities))
    _check(state, report)
    steps = sum(batch.proposals for batch in report.operators.values())
    if state.steps + steps > limits.COUNT:
        raise invalid("limit_exceeded", ("watch",), "Counts end at 2^53 − 1. Check `proposals`.")
    if not steps:
        return state

    round_ends = state.steps + steps >= end_of_round(state)
    state = _timed(traces.extended(state, chain, steps, rows), report, steps)
    draws = traces.after_burn_in(state)
    sizes = [None if np.isnan(size) else size for size in effective_sample_sizes(draws).tolist()]
    if report.round == state.round:
        scales = np.fmax(
            np.ptp(draws, axis=0) if len(draws) else 1, np.full(len(sizes), _SMALLEST_DEVIATION)
        )
        sums = {
            key: jumps.added(state.jumps.get(key, jumps.NONE), batch, state, scales)
            for key, batch in report.operators.items()
            if key in state.probabilities
        }
        state = state.replace(jumps=state.jumps | sums)
    state = state.replace(steps=state.steps + steps, ess=sizes)
    if not round_ends:
        return state
    if state.round:  # The first is burn-in, of the chain and of the step sizes.
        state = _learn(state, np.array([declared[key] for key in state.probabilities]), tuning)
    begun = {key: trace.replace(round_began=trace.steps) for key, trace in state.traces.items()}
    return state.replace(round=state.round + 1, jumps={}, traces=begun)


def _check(state: WeightsState, report: WatchReport) -> None:
    for key, batch in report.operators.items():
        path = ("watch", "operators", key)
        if key not in state.probabilities and batch.proposals:
            message = f"The run picks no operator {quote(key)}. {suggest(key, state.probabilities)}"
            raise invalid("unknown_operator", path, message)
        if report.round == state.round:
            refuse_errors(jumps.check(batch, state, path))


def _timed(state: WeightsState, report: WatchReport, steps: int) -> WeightsState:
    watched = sum(batch.watched for batch in report.operators.values())
    return state.replace(
        step_seconds=fsum(batch.seconds / steps for batch in report.operators.values()),
        watch_seconds=report.watch_seconds / watched if watched else state.watch_seconds,
    )


def _learn(state: WeightsState, declared: Floats, tuning: bool) -> WeightsState:
    chains, sums = list(traces.of_this_round(state)), jumps.stacked(state)
    if sum(map(len, chains)) < _FEWEST_ROWS:
        return state
    state = examined(state, sums, chains)
    return _moved(state, declared, np.concatenate(chains), sums) if tuning else state


def _moved(
    state: WeightsState, declared: Floats, draws: Floats, sums: jumps.JumpSums
) -> WeightsState:
    rows = autocorrelation_times(draws)
    usable = np.isfinite(rows) & (draws.std(axis=0) > _SMALLEST_DEVIATION)
    guards = np.array([quantity.guard for quantity in state.quantities])[usable]
    held = np.isin(list(state.probabilities), list(suspects(state.disagreements)))
    present = np.array([past[-1] for past in state.probabilities.values()])
    free = ~held & (sums.watched >= _FEWEST_WATCHED)
    if guards.all() or not free.any():
        return _with_weights(state, present, declared, held)

    rows = rows[usable]
    mixing = Mixing(draws, sums, usable, state.paired, present, rows.max() * state.trace_every)
    corrections = np.array(state.corrections)
    predicted = mixing.times(present)[0] / state.trace_every
    corrections[usable] = _corrections(rows, predicted, corrections[usable])
    model = CostModel(mixing, corrections[usable], guards, _seconds(sums), declared)
    floors = np.where(held, declared, FLOOR * declared)
    best = best_weights(model, floors, free)

    ess = len(draws) / rows[~guards].max()
    target = best + (cautious(declared, model.seconds) - best) * _TRUSTED_ESS / (_TRUSTED_ESS + ess)
    target = np.where(free, target, present)
    state = _with_weights(state, present + _STEP * (target - present), declared, held)
    weights = np.array([past[-1] for past in state.probabilities.values()])
    slowest_first = np.flatnonzero(usable)[np.argsort(-model.costs(weights))]
    ranked = dict.fromkeys([*slowest_first.tolist(), *state.paired])
    return state.replace(
        corrections=corrections.tolist(),
        paired=sorted(list(ranked)[: len(state.paired)]),
        speedup=model.speedup(weights) if ess >= _TRUSTED_ESS else None,
    )


def _corrections(measured: Floats, predicted: Floats, last: Floats) -> Floats:
    """Times are in rows of the trace, which cannot show one much below a row."""
    # Seen every s steps, an autoregression with the time τ has the time s·coth(s/τ).
    ratios = 1 / np.arctanh(1 / np.maximum(measured, _RESOLVED_ROWS)) / predicted
    # The prediction is a lower bound, so a ratio below 1 is noise, unless it is far below.
    ratios = np.maximum(ratios, np.minimum(1.5 * ratios, 1))
    return np.where(measured > _RESOLVED_ROWS, ratios, np.minimum(last, ratios))


def _seconds(sums: jumps.JumpSums) -> Floats:
    """Relative to the mean. An operator that was not timed costs that mean."""
    if not sums.seconds.any():
        return np.ones(len(sums.seconds))
    shares = sums.seconds / sums.seconds.sum() * sums.proposals.sum() / sums.proposals.clip(min=1)
    return np.where(shares > 0, shares, 1)


def _with_weights(
    state: WeightsState, wanted: Floats, declared: Floats, held: np.ndarray
) -> WeightsState:
    """Suspects get their declared shares, and the others keep their floors."""
    weights = np.where(held, declared, FLOOR * declared)
    above = np.where(held, 0, (wanted - weights).clip(min=limits.SMALLEST_SHARE))
    weights += above * max(0, 1 - weights.sum()) / (above.sum() or 1)
    kept = slice(1 - limits.WEIGHT_CHANGES, None)
    shares = zip(state.probabilities.items(), weights.clip(max=1).tolist(), strict=True)
    return state.replace(
        changed_at=[*state.changed_at[kept], state.steps],
        probabilities={key: [*past[kept], share] for (key, past), share in shares},
    )
