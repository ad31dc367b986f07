"""An operator, as a running sampler holds it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import exp
from typing import Any

from gainkeeper.client.recorder import Recorder
from gainkeeper.schemas.operators import OperatorProgress
from gainkeeper.schemas.runs import ReportAnswer, RunView


@dataclass(slots=True)
class Counts:
    proposals: int = 0
    accepted: int = 0
    acceptance: float = 0.0

    def __bool__(self) -> bool:
        return self.proposals > 0


def _total(batches: Sequence[Counts]) -> Counts:
    total = Counts()
    for batch in batches:
        total.proposals += batch.proposals
        total.accepted += batch.accepted
        total.acceptance += batch.acceptance
    return total


class LiveOperator(Recorder[Counts]):
    """Propose with `value`, and `record` every proposal."""

    __slots__ = ("_lease", "_lease_ended", "_warned", "id", "progress", "value")

    value: Any
    """A float, or None for an operator that is only counted."""
    progress: OperatorProgress
    """The service's last word on this operator."""

    def __init__(
        self, id: str, progress: OperatorProgress, lease_ended: Callable[[], None]
    ) -> None:
        super().__init__()
        self.id = id
        self._lease_ended = lease_ended
        self._warned = False
        self.progress, self.value, self._lease = progress, progress.value, progress.report_after

    def record(self, log_alpha: float, accepted: bool) -> None:
        """Count a proposal. When its lease ends this reports, and `value` may change."""
        if log_alpha < 0:
            acceptance = exp(log_alpha)
        elif log_alpha >= 0:
            acceptance = 1.0
        else:
            acceptance, accepted = 0.0, False
            self._warn_of_nan()
        moved = 1 if accepted else 0
        counts = self._batches[-1]
        # No call stands between these three, so Python runs no signal handler there.
        counts.proposals += 1
        counts.accepted += moved
        counts.acceptance += acceptance
        if counts.proposals >= self._lease:
            self._lease_ended()

    def _warn_of_nan(self) -> None:
        if not self._warned:
            self._warned = True
            message = f"{self.id!r}: log_alpha is NaN. Such proposals count as rejections."
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _extend_lease(self) -> None:
        self._lease = self._batches[-1].proposals + self.progress.report_after

    def _new_batch(self) -> Counts:
        return Counts()

    def _write(self, batches: Sequence[Counts], report: dict[str, Any]) -> None:
        counts = _total(batches)
        report.setdefault("operators", {})[self.id] = {
            "proposals": counts.proposals,
            "accepted": counts.accepted,
            "mean_acceptance": counts.acceptance / counts.proposals,
            "value": self.value,
        }

    def _adopt(self, response: ReportAnswer | RunView) -> None:
        # Proposals recorded during an outage must be reported with the value that they used.
        if (progress := response.operators.get(self.id)) and not any(self._batches):
            self.progress, self.value, self._lease = progress, progress.value, progress.report_after

    def _save(self) -> dict[str, Any]:
        return {"value": self.value, "report_after": self._lease, **asdict(_total(self._batches))}

    def _load(self, checkpoint: Mapping[str, Any], *, switched: bool) -> None:
        if saved := checkpoint["operators"].get(self.id):
            self._batches = [Counts(saved["proposals"], saved["accepted"], saved["acceptance"])]
            if not switched:
                self.value, self._lease = saved["value"], saved["report_after"]
