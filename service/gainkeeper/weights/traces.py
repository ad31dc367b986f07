"""The chains' traces of the watched quantities, thinned so that their size stays bounded."""

from collections.abc import Iterator

import numpy as np
from pybase64 import b64encode_as_string

from gainkeeper.errors import invalid
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.packing import unpack
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import PackedNumbers
from gainkeeper.schemas.weights import StoredTrace, WatchReport, WeightsState

_LARGEST = 1e90
"""Beyond it, products of jumps would overflow."""
_EMPTY = StoredTrace(steps=0, round_began=0, float64="")


def most_rows(quantities: int) -> int:
    return min(limits.TRACE_ROWS, limits.TRACE_NUMBERS // quantities)


def reported_rows(report: WatchReport, quantities: int) -> Floats:
    path = ("watch", "trace")
    if isinstance(report.trace, PackedNumbers):
        numbers = unpack(report.trace.float64, "float64", None, path)
        fits = len(numbers) % quantities == 0
    else:
        fits = all(len(row) == quantities for row in report.trace or ())
        numbers = np.array(report.trace if fits and report.trace else [], float)
    if not fits:
        raise invalid("wrong_shape", path, f"Give each row {quantities} numbers, one per quantity.")
    return _as_rows(numbers, quantities)


def rows_of(state: WeightsState, chain: str) -> Floats:
    trace, width = state.traces[chain], len(state.quantities)
    count, path = trace.steps // state.trace_every * width, ("weights", "traces", chain)
    return _as_rows(unpack(trace.float64, "float64", count, path), width)


def _as_rows(numbers: Floats, width: int) -> Floats:
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan).reshape(-1, width)


def extended(state: WeightsState, chain: str, steps: int, rows: Floats) -> WeightsState:
    """The rows are taken to be evenly spread over the steps. Too few are repeated."""
    state = _with_place_for(state, chain)
    if chain not in state.traces or not len(rows):
        return state
    trace, every = state.traces[chain], state.trace_every
    lengths = {key: other.steps for key, other in state.traces.items()} | {
        chain: trace.steps + steps
    }
    while sum(length // every for length in lengths.values()) > most_rows(rows.shape[1]):
        every *= 2
    stride, traces = every // state.trace_every, dict(state.traces)
    for key in lengths if stride > 1 else [chain]:
        kept = rows_of(state, key)[stride - 1 :: stride]
        if key == chain:
            places = np.linspace(-1, len(rows) - 1, lengths[key] // every - len(kept) + 1)[1:]
            kept = np.concatenate([kept, rows[np.ceil(places).astype(int)]])
        packed = b64encode_as_string(kept.astype("<f8").tobytes())
        traces[key] = traces[key].replace(steps=lengths[key], float64=packed)
    return state.replace(trace_every=every, traces=traces)


def _with_place_for(state: WeightsState, chain: str) -> WeightsState:
    """Once all places are taken, a new chain replaces one that has been silent for this round."""
    if chain in state.traces:
        return state
    traces = dict(state.traces)
    if len(traces) == limits.TRACED_CHAINS:
        under_way = sum(j.proposals for j in state.jumps.values()) * 4 > state.steps
        silent = [key for key, trace in traces.items() if trace.steps == trace.round_began]
        if not (silent and under_way):
            return state
        del traces[silent[0]]
    return state.replace(traces=traces | {chain: _EMPTY})


def of_this_round(state: WeightsState) -> Iterator[Floats]:
    for chain, trace in state.traces.items():
        yield rows_of(state, chain)[trace.round_began // state.trace_every :]


def after_burn_in(state: WeightsState) -> Floats:
    """Each chain without its first tenth. Joined, chains that disagree have a low ESS."""
    chains = [rows_of(state, chain) for chain in state.traces]
    none = np.empty((0, len(state.quantities)))
    return np.concatenate([none, *(rows[len(rows) // 10 :] for rows in chains)])
