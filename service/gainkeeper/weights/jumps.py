"""Sums over an operator's watched jumps: as arrays to compute with, and sparse to store."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gainkeeper.errors import error
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.weights import LARGEST_SUM, Jumps, WeightsState

NONE = Jumps(proposals=0, seconds=0)


class JumpSums(NamedTuple):
    """Each has a first axis of operators, where several are stacked."""

    proposals: Floats
    seconds: Floats
    watched: Floats
    sums: Floats
    squares: Floats
    products: Floats
    """A symmetric matrix over the paired quantities."""


def most_paired(operators: int) -> int:
    return min(limits.PAIRED_QUANTITIES, int((limits.JUMP_NUMBERS / operators) ** 0.5))


def most_moved(operators: int) -> int:
    """Half of the room is for products, and a moved quantity takes three numbers."""
    return limits.JUMP_NUMBERS // (6 * operators)


def check(jumps: Jumps, state: WeightsState, path: FieldPath) -> Iterator[Finding]:
    if jumps.moved and jumps.moved[-1] >= len(state.quantities):
        message = f"The run has {len(state.quantities)} quantities. Count their places from 0."
        yield error("wrong_shape", (*path, "moved"), message)
    paired = len(set(state.paired).intersection(jumps.moved))
    if len(jumps.products) != (pairs := paired * (paired - 1) // 2):
        message = f"{paired} of `moved` are paired. Send {pairs} products, one for each pair."
        yield error("wrong_shape", (*path, "products"), message)


def dense(jumps: Jumps, state: WeightsState) -> JumpSums:
    sums, squares = np.zeros((2, len(state.quantities)))
    sums[jumps.moved], squares[jumps.moved] = jumps.sums, jumps.squares
    products = np.diag(squares[state.paired])
    rows, columns = _pairs(state.paired, jumps.moved)
    products[rows, columns] = products[columns, rows] = jumps.products
    counts = np.array([jumps.proposals, jumps.seconds, jumps.watched], float)
    return JumpSums(counts[0], counts[1], counts[2], sums, squares, products)


def stacked(state: WeightsState) -> JumpSums:
    each = [dense(state.jumps.get(key, NONE), state) for key in state.probabilities]
    return JumpSums(*map(np.array, zip(*each, strict=True)))


def added(stored: Jumps, reported: Jumps, state: WeightsState, scales: Floats) -> Jumps:
    """If too many quantities moved, keeps those that moved most, in units of `scales`."""
    both = zip(dense(stored, state), dense(reported, state), strict=True)
    total = JumpSums(*(np.clip(a + b, -LARGEST_SUM, LARGEST_SUM) for a, b in both))
    moved = np.flatnonzero(total.squares)
    largest_first = np.argsort(-np.sqrt(total.squares[moved]) / scales[moved], kind="stable")
    kept: list[int] = np.sort(moved[largest_first[: most_moved(len(state.probabilities))]]).tolist()
    return Jumps.model_construct(
        proposals=stored.proposals + reported.proposals,
        seconds=float(total.seconds),
        watched=stored.watched + reported.watched,
        moved=kept,
        sums=total.sums[kept].tolist(),
        squares=total.squares[kept].tolist(),
        products=total.products[_pairs(state.paired, kept)].tolist(),
    )


def _pairs(paired: Sequence[int], moved: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(np.isin(paired, moved))
    rows, columns = np.tril_indices(len(places), -1)
    return places[rows], places[columns]
