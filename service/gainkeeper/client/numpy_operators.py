"""Operators whose data are arrays: one with its own covariance, and one with a `size`.

This module needs NumPy, and is imported only for a run that has such an operator.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gainkeeper.client.live_operator import Counts, LiveOperator
from gainkeeper.schemas.operators import OperatorProgress

Floats = NDArray[np.float64]


def _packed(numbers: ArrayLike) -> dict[str, str]:
    return {"float64": b64encode(np.asarray(numbers, "<f8").tobytes()).decode()}


def _unpacked(text: str) -> Floats:
    return np.frombuffer(b64decode(text), "<f8")


class Diagonal(np.ndarray[Any, np.dtype[np.float64]]):
    """Standard deviations that `@` treats as a diagonal matrix, also after scaling by a number."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        plain = [np.asarray(each) for each in inputs]
        if ufunc is np.matmul:
            ufunc = np.multiply
            if inputs[0] is self and plain[1].ndim == 2:
                plain[0] = plain[0][:, None]
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        result = getattr(ufunc, method)(*plain, **options)
        scaled = ufunc in (np.multiply, np.divide) and any(each.ndim == 0 for each in plain)
        return result.view(Diagonal) if scaled else result


class _Step(NamedTuple):
    """Each field has a row per chain, or is a single row."""

    draw: Floats
    gradient: Floats | None
    proposal: Floats | None
    log_density: Floats | None


@dataclass(slots=True)
class _Steps(Counts):
    records: int = 0
    kept: list[_Step] = field(default_factory=list)
    earlier: _Step | None = None
    """The last that was kept before these."""


class CovarianceOperator(LiveOperator):
    """Propose `x + value * (factor @ z)`, or take `factor @ factor.T` as the inverse mass."""

    __slots__ = ("_draw_every", "_version", "_wants_log_densities")

    def record(
        self,
        log_alpha: Any,
        accepted: Any = None,
        *,
        draw: ArrayLike | None = None,
        gradient: ArrayLike | None = None,
        proposal: ArrayLike | None = None,
        log_density: ArrayLike | None = None,
    ) -> None:
        """`draw` is the state after the proposal, and `gradient` that of the log density there.

        `log_density` is that of the `proposal`. For many chains, each has a row per chain.
        """
        steps: Any = self._batches[-1]
        # In an outage a lease is extended, but the draws of one lease are enough.
        due = self._draw_every and steps.records % self._draw_every == 0
        if due and steps.proposals < self.progress.report_after:
            steps.kept.append(self._step(log_alpha, draw, gradient, proposal, log_density))
        steps.records += 1
        super().record(log_alpha, accepted)

    def _step(
        self, log_alpha: Any, draw: Any, gradient: Any, proposal: Any, log_density: Any
    ) -> _Step:
        chains = () if isinstance(log_alpha, float) else np.shape(log_alpha)
        point = (*chains, len(self.factor))
        kept = self._copy("draw", draw, point)
        if not np.isfinite(kept).all():
            raise ValueError(f"{self.id!r}: `draw` is not finite. Pass the chain's state.")
        slope = None if gradient is None else self._copy("gradient", gradient, point)
        if not self._wants_log_densities or (proposal is None and log_density is None):
            return _Step(kept, slope, None, None)
        height = self._copy("log_density", log_density, chains)
        return _Step(kept, slope, self._copy("proposal", proposal, point), height)

    def _copy(self, name: str, given: Any, shape: tuple[int, ...]) -> Floats:
        numbers = np.array(given, float)
        if given is None or numbers.shape != shape:
            got = "none" if given is None else numbers.shape
            raise ValueError(f"{self.id!r}: pass `{name}` with the shape {shape} (got {got}).")
        return numbers

    def _new_batch(self) -> _Steps:
        last: Any = self._batches[-1] if hasattr(self, "_batches") else _Steps()
        return _Steps(earlier=last.kept[-1] if last.kept else last.earlier)

    def _take(self, progress: OperatorProgress) -> None:
        covariance = progress.covariance
        assert covariance is not None
        if covariance.factor is not None:
            factor = np.array(covariance.factor)
            self.factor = factor.view(Diagonal) if factor.ndim == 1 else factor
        self._version, self._draw_every = covariance.version, covariance.draw_every
        self._wants_log_densities = covariance.wants_log_densities
        super()._take(progress)

    def _report(self, batches: Sequence[Any]) -> dict[str, Any]:
        learnt: dict[str, Any] = {"version": self._version}
        if kept := batches[-1].kept:
            last, earlier = kept[-1], batches[-1].earlier
            continues = earlier is not None and earlier.draw.shape == last.draw.shape
            kept = [step for step in kept if step.draw.shape == last.draw.shape]
            path = [earlier, *kept] if continues else kept
            learnt["draws"] = _packed([step.draw for step in path])
            learnt |= {"chains": last.draw.size // len(self.factor), "continues": continues}
            if all(step.gradient is not None for step in path):
                learnt["gradients"] = _packed([step.gradient for step in path])
            if evaluated := [step for step in kept if step.proposal is not None]:
                learnt["proposed"] = _packed([step.proposal for step in evaluated])
                learnt["log_densities"] = _packed([step.log_density for step in evaluated])
        return super()._report(batches) | {"covariance": learnt}

    def _save(self) -> dict[str, Any]:
        steps: Any = self._batches[-1]
        return super()._save() | {
            "records": steps.records,
            "kept": [_saved(step) for step in steps.kept],
            "earlier": steps.earlier and _saved(steps.earlier),
        }

    def _restored(self, saved: Mapping[str, Any]) -> _Steps:
        steps = _Steps(saved["proposals"], saved["accepted"], saved["acceptance"])
        if "kept" in saved:
            steps.records, steps.kept = saved["records"], list(map(_loaded, saved["kept"]))
            steps.earlier = saved["earlier"] and _loaded(saved["earlier"])
        return steps


def _saved(step: _Step) -> list[Any]:
    """Packed, because JSON has no infinities."""
    return [None if part is None else {"shape": list(part.shape), **_packed(part)} for part in step]


def _loaded(saved: list[Any]) -> _Step:
    return _Step(*(part and _unpacked(part["float64"]).reshape(part["shape"]) for part in saved))


class ArrayOperator(LiveOperator):
    """`value` is an array. Propose with all of it, and `record` each sweep."""

    __slots__ = ()

    def record(self, log_alpha: Any, accepted: Any = None) -> None:
        """`log_alpha` has one number per value. The tuning has no need of `accepted`."""
        chances = np.exp(np.minimum(log_alpha, 0.0, dtype=float))
        if chances.shape != self.value.shape:
            message = f"pass `log_alpha` with the shape {self.value.shape} (got {chances.shape})."
            raise ValueError(f"{self.id!r}: {message}")
        if np.isnan(chances.sum()):
            chances = np.nan_to_num(chances)
            self._warn_of_nan()
        counts = self._batches[-1]
        chances += counts.acceptance
        counts.proposals, counts.acceptance = counts.proposals + 1, chances
        if counts.proposals >= self._lease:
            self._lease_ended()

    def _take(self, progress: OperatorProgress) -> None:
        assert progress.values is not None
        self._hand(_unpacked(progress.values.float64), progress.report_after)
        self.progress = progress

    def _report(self, batches: Sequence[Counts]) -> dict[str, Any]:
        counts = Counts.total(batches)
        means = _packed(counts.acceptance / counts.proposals)
        return {
            "proposals": counts.proposals,
            "array": {"mean_acceptances": means, "values": self.progress.values},
        }

    def _save(self) -> dict[str, Any]:
        saved = super()._save()
        return saved | {"value": None, "acceptance": _packed(saved["acceptance"])}

    def _restored(self, saved: Mapping[str, Any]) -> Counts:
        sums: Any = _unpacked(saved["acceptance"]["float64"])
        return Counts(saved["proposals"], 0, sums if saved["proposals"] else 0.0)
