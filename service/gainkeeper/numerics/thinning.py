"""Which moments of a run its history keeps.

Counts fall into slots whose width doubles every 64 slots, and a trace keeps one point per slot.
So a trace stays under 3,100 points for any count, and no point is ever removed to make room.
"""

from collections.abc import Sequence
from typing import NamedTuple

_PER_DOUBLING = 64
KEPT_NUMBERS = 16
"""Of an array, the first that every point has, and that the history shows."""


class Point(NamedTuple):
    """A moment in the history of one part of a run."""

    at: int
    gain: float | None
    value: Sequence[float]
    accepted: int = 0


def slot(count: int) -> int:
    shift = max(0, count.bit_length() - _PER_DOUBLING.bit_length())
    index = _PER_DOUBLING * shift + (count >> shift)
    return index - (count < _first_count(index))


def _first_count(index: int) -> int:
    shift = max(0, index // _PER_DOUBLING - 1)
    # Odd slots open one late: even counts alone would show a value that flips each step as flat.
    return ((index - _PER_DOUBLING * shift) << shift) + (index % 2 if shift else 0)


def previous_mark(mark: int) -> int:
    return _first_count(slot(mark) - 1)


def marks(before: int, after: int) -> list[int]:
    """The counts in `(before, after]` that open a slot."""
    return [_first_count(index) for index in range(slot(before) + 1, slot(after) + 1)]
