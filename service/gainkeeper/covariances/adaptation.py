"""A covariance in the course of its adaptation, and how it is stored."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gainkeeper.covariances import curvature, windows
from gainkeeper.covariances.algebra import SMALLEST_VARIANCE, diagonal
from gainkeeper.covariances.draws import from_draws
from gainkeeper.covariances.gradients import from_gradients
from gainkeeper.covariances.windows import DrawSums, Steps
from gainkeeper.errors import RefusalError, error, invalid, moved
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.packing import PACKED_PER_STORED, pack, unpack, unpack_rows
from gainkeeper.schemas.base import PackedNumbers
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.warmups import CovarianceMemory, Form, WindowMemory


class Adaptation(NamedTuple):
    factor: Floats
    draws: int
    windows: list[DrawSums]
    evaluations: Floats

    def after(self, steps: Steps, path: FieldPath) -> "Adaptation":
        with np.errstate(all="ignore"):
            kept = windows.add(self.windows, self.draws, steps, dense=self.factor.ndim == 2)
            whole = windows.merged(kept) if kept else ()
        if not all(np.isfinite(part).all() for part in whole if part is not None):
            raise invalid("overflow", path, "The covariance overflows a double. Rescale the draws.")
        return self._replace(draws=self.draws + len(steps.draws), windows=kept)

    def refitted(self) -> "Adaptation":
        """With the best factor that its data allow."""
        if not self.windows:
            return self
        window = windows.merged(self.windows)
        if window.gradient_jumps is not None:
            factor = or_else(lambda: from_gradients(window, self.factor), self.factor)
        elif len(self.evaluations):
            factor = or_else(
                lambda: curvature.from_curvature(
                    self.evaluations, from_draws(window, self.factor), self.factor
                ),
                self.factor,
            )
        else:
            factor = or_else(lambda: from_draws(window, self.factor).factor, self.factor)
        return self._replace(factor=factor)


def or_else(estimate: Callable[[], Floats], last: Floats) -> Floats:
    """Data at the ends of a double's range give no factor. The last one then stays."""
    try:
        with np.errstate(all="ignore"):
            factor = estimate()
    except np.linalg.LinAlgError:
        return last
    return factor if _is_factor(factor) else last


def _is_factor(factor: Floats) -> bool:
    return bool((np.abs(factor) < 1e150).all() and diagonal(factor).min() > SMALLEST_VARIANCE**0.5)


def first_memory(factor: Floats) -> CovarianceMemory:
    form: Form = "dense" if factor.ndim == 2 else "diagonal"
    return CovarianceMemory(dimension=len(factor), form=form, factor=_pack_matrix(factor))


def factor_of(memory: CovarianceMemory) -> Floats:
    return _unpack_triangle(memory.factor, memory, ("factor",))


def load(memory: CovarianceMemory) -> Adaptation:
    def symmetric(packed: PackedNumbers, *path: str | int) -> Floats:
        lower = _unpack_triangle(packed, memory, ("windows", *path))
        return lower if lower.ndim == 1 else lower + np.tril(lower, -1).T

    kept = [
        DrawSums(
            each.count,
            unpack(each.mean.float64, "float64", memory.dimension, ("windows", index, "mean")),
            symmetric(each.scatter, index, "scatter"),
            each.moves,
            symmetric(each.jumps, index, "jumps"),
            symmetric(sums, index, "gradient_jumps") if (sums := each.gradient_jumps) else None,
            each.cross,
        )
        for index, each in enumerate(memory.windows)
    ]
    evaluations = np.empty((0, memory.dimension + 1))
    if memory.evaluations:
        evaluations = unpack_rows(memory.evaluations, memory.dimension + 1, ("evaluations",))
    return Adaptation(factor_of(memory), memory.count, kept, evaluations)


def store(adaptation: Adaptation, memory: CovarianceMemory) -> CovarianceMemory:
    kept = [
        WindowMemory(
            count=each.draws,
            mean=pack(each.mean),
            scatter=_pack_matrix(each.scatter),
            moves=each.moves,
            jumps=_pack_matrix(each.jumps),
            gradient_jumps=None if (sums := each.gradient_jumps) is None else _pack_matrix(sums),
            cross=each.cross,
        )
        for each in adaptation.windows
    ]
    return memory.replace(
        factor=_pack_matrix(adaptation.factor),
        count=adaptation.draws,
        windows=kept,
        evaluations=pack(adaptation.evaluations) if len(adaptation.evaluations) else None,
    )


def stored_numbers(memory: CovarianceMemory, *, gradients: bool) -> int:
    """The most that its factor and windows come to."""
    matrices = 7 if gradients else 5
    return (matrices * _triangle(memory) + 2 * memory.dimension) // PACKED_PER_STORED


def check_memory(memory: CovarianceMemory, path: FieldPath) -> Iterator[Finding]:
    """The errors in a memory from a snapshot."""
    try:
        factor, count, kept, evaluations = load(memory)
    except RefusalError as refusal:
        yield from (moved(f, (*path, *f.location)) for f in refusal.findings)
        return
    numbers = [evaluations, *(part for each in kept for part in each if part is not None)]
    if not (
        _is_factor(factor)
        and all(np.isfinite(part).all() for part in numbers)
        and all(each.draws > 0 and diagonal(each.scatter).min() >= 0 for each in kept)
        and all(each.moves <= each.draws for each in kept)
        and sum(each.draws for each in kept) <= count
        and len(evaluations) <= curvature.kept_evaluations(memory.dimension, np.inf)
    ):
        message = "No draws give these numbers. Use the snapshot as it was saved."
        yield error("invalid_value", path, message)


def _triangle(memory: CovarianceMemory) -> int:
    dimension = memory.dimension
    return dimension * (dimension + 1) // 2 if memory.form == "dense" else dimension


def _pack_matrix(matrix: Floats) -> PackedNumbers:
    return pack(matrix if matrix.ndim == 1 else matrix[np.tri(len(matrix), dtype=bool)])


def _unpack_triangle(packed: PackedNumbers, memory: CovarianceMemory, path: FieldPath) -> Floats:
    numbers = unpack(packed.float64, "float64", _triangle(memory), path)
    if memory.form == "diagonal":
        return numbers
    lower = np.zeros((memory.dimension, memory.dimension))
    lower[np.tri(memory.dimension, dtype=bool)] = numbers
    return lower
