"""An operator, as a running sampler holds it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import exp
from typing import Any

from gainkeeper.client.recorder import Recorder
from gainkeeper.schemas.operators import OperatorProgress
from gainkeeper.schemas.runs import ReportAnswer, RunView

_MANY_OPERATORS = 8


@dataclass(slots=True)
class Counts:
    proposals: int = 0
    accepted: int = 0
    acceptance: float = 0.0

    def __bool__(self) -> bool:
        return self.proposals > 0

    @staticmethod
    def total(batches: Sequence["Counts"]) -> "Counts":
        total = Counts()
        for batch in batches:
            total.proposals += batch.proposals
            total.accepted += batch.accepted
            total.acceptance = total.acceptance + batch.acceptance
        return total


class LiveOperator(Recorder[Counts]):
    """Propose with `value`, and `record` every proposal."""

    __slots__ = (
        "_lease",
        "_lease_ended",
        "_used",
        "_waits",
        "_warned",
        "factor",
        "id",
        "progress",
        "value",
    )

    value: Any
    """A float; an array if the operator has a `size`; None if it is only counted."""
    factor: Any
    """That of its own `covariance`, if it has one."""
    progress: OperatorProgress
    """The service's last word on this operator."""

    def __init__(
        self, id: str, progress: OperatorProgress, lease_ended: Callable[[], None], *, waits: bool
    ) -> None:
        super().__init__()
        self.id, self.factor = id, None
        self._lease_ended, self._waits = lease_ended, waits
        self._warned: set[str] = set()
        self._take(progress)

    @property
    def tuning(self) -> bool:
        """False once the warm-up is over."""
        return self.progress.tuning

    def record(self, log_alpha: Any, accepted: Any = None) -> None:
        """Count a proposal, or arrays of them. At the end of its lease, `value` may change."""
        try:
            if log_alpha < 0:
                acceptance = exp(log_alpha)
            elif log_alpha >= 0:
                acceptance = 1.0
                if not accepted and log_alpha > 0 and accepted is not None:
                    self._warn_of_rejection()
            else:
                acceptance, accepted = 0.0, False
                self._warn_of_nan()
        except (TypeError, ValueError):
            return self._record_many(log_alpha, accepted)
        moved = 1 if accepted else 0
        counts = self._batches[-1]
        # No call stands between these three, so Python runs no signal handler there.
        counts.proposals += 1
        counts.accepted += moved
        counts.acceptance += acceptance
        if counts.proposals >= self._lease:
            self._end_lease()
        return None

    def _record_many(self, log_alpha: Any, accepted: Any) -> None:
        import numpy as np

        ratios = np.asarray(log_alpha)
        moved = np.zeros(ratios.shape, bool) if accepted is None else np.asarray(accepted, bool)
        if ratios.dtype.kind not in "fi" or ratios.ndim != 1 or moved.shape != ratios.shape:
            raise ValueError(
                f"{self.id!r}: pass a number and a boolean, or equally long arrays of them "
                f"(got {ratios.dtype} of shape {ratios.shape}, and the shape {moved.shape})."
            )
        if (failed := np.isnan(ratios)).any():
            self._warn_of_nan()
        if accepted is not None and (~moved & (ratios > 0)).any():
            self._warn_of_rejection()
        acceptance = float(np.exp(np.minimum(ratios[~failed], 0), dtype=float).sum())
        counts, proposals, moves = self._batches[-1], len(ratios), int(moved[~failed].sum())
        counts.proposals += proposals
        counts.accepted += moves
        counts.acceptance += acceptance
        if counts.proposals >= self._lease:
            self._end_lease()

    def _end_lease(self) -> None:
        if self._waits and self._batches[-1].proposals == self._lease:
            self.__class__ = _DueOperator
        else:
            self._lease_ended()

    def _warn_of_nan(self) -> None:
        self._warn("log_alpha is NaN. Such proposals count as rejections.")

    def _warn_of_rejection(self) -> None:
        self._warn(
            "a proposal with log_alpha above 0 was rejected, which cannot happen. "
            "Pass the logarithm of the acceptance ratio, and not a probability."
        )

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(f"{self.id!r}: {message}", RuntimeWarning, stacklevel=4)

    def _hand(self, value: Any, lease: int) -> None:
        self.value, self._used, self._lease = value, value, lease

    def _take(self, progress: OperatorProgress) -> None:
        self._hand(progress.value, progress.report_after)
        self.progress = progress

    def _extend_lease(self) -> None:
        self._hand(self._used, self._batches[-1].proposals + self.progress.report_after)

    def _new_batch(self) -> Counts:
        return Counts()

    def _write(self, batches: Sequence[Counts], report: dict[str, Any]) -> None:
        report.setdefault("operators", {})[self.id] = self._report(batches)

    def _report(self, batches: Sequence[Counts]) -> dict[str, Any]:
        counts = Counts.total(batches)
        return {
            "proposals": counts.proposals,
            "accepted": counts.accepted,
            "mean_acceptance": counts.acceptance / counts.proposals,
            "value": self._used,
        }

    def _adopt(self, response: ReportAnswer | RunView) -> None:
        # Proposals recorded during an outage must be reported with the value that they used.
        if (progress := response.operators.get(self.id)) and not any(self._batches):
            self._take(progress)

    def _save(self) -> dict[str, Any]:
        counts = Counts.total(self._batches)
        return {
            "value": self._used,
            "report_after": self._lease,
            "proposals": counts.proposals,
            "accepted": counts.accepted,
            "acceptance": counts.acceptance,
        }

    def _restored(self, saved: Mapping[str, Any]) -> Counts:
        return Counts(saved["proposals"], saved["accepted"], saved["acceptance"])

    def _load(self, checkpoint: Mapping[str, Any], *, switched: bool) -> None:
        saved = checkpoint["operators"].get(self.id)
        plain = (
            type(self) is LiveOperator and saved and isinstance(saved["acceptance"], float | int)
        )
        if not saved or (switched and not plain):  # Arrays may no longer have the right shape.
            return
        self._batches = [self._restored(saved)]
        if not switched:
            value = self._used if saved["value"] is None else saved["value"]
            self._hand(value, saved["report_after"])
            if self._waits and saved["proposals"] == self._lease:
                self._end_lease()


class _DueOperator(LiveOperator):
    """One whose lease has ended, in a run of many. It reports when its value is next needed.

    So a scan over all operators makes one call, and not one each. A change of class leaves
    `value` a plain attribute at all other times.
    """

    __slots__ = ()

    @property
    def value(self) -> Any:
        self._lease_ended()
        self.__class__ = LiveOperator  # type: ignore[assignment]
        return self.value

    def _hand(self, value: Any, lease: int) -> None:
        self.__class__ = LiveOperator  # type: ignore[assignment]
        self._hand(value, lease)


def live_operators(view: RunView, lease_ended: Callable[[], None]) -> dict[str, Any]:
    """Each of the class that fits it. Their `record` methods take different arguments."""
    operators = {}
    for key, progress in view.operators.items():
        kind, waits = LiveOperator, len(view.operators) > _MANY_OPERATORS
        if progress.covariance or progress.values:
            from gainkeeper.client.numpy_operators import ArrayOperator, CovarianceOperator

            kind, waits = CovarianceOperator if progress.covariance else ArrayOperator, False
        operators[key] = kind(key, progress, lease_ended, waits=waits)
    return operators
