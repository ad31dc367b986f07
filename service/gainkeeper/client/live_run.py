"""An open chain, as a running sampler holds it."""

import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import exp
from types import TracebackType
from typing import Any, NamedTuple, Self

from pydantic_core import from_json

from gainkeeper.client.encoding import encode, packed_rows
from gainkeeper.client.errors import RefusedError, UnavailableError
from gainkeeper.client.http import Connection, run_path
from gainkeeper.schemas.covariances import CovarianceProgress
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.operators import OperatorProgress
from gainkeeper.schemas.regressions import RegressionProgress
from gainkeeper.schemas.runs import ReportAnswer, RunView
from gainkeeper.schemas.statistics import StatisticProgress

_OUTAGE_PAUSE_SECONDS = 5.0


class _Counts(NamedTuple):
    proposals: int
    accepted: int
    acceptance: float


class LiveOperator:
    """Propose with `value`, and `record` every proposal."""

    __slots__ = (
        "_acceptance",
        "_accepted",
        "_lease",
        "_lease_ended",
        "_proposals",
        "_warned",
        "id",
        "progress",
        "value",
    )

    value: Any
    """A float, or None for an operator that is only counted."""
    progress: OperatorProgress
    """The service's last word on this operator."""

    def __init__(
        self, id: str, progress: OperatorProgress, lease_ended: Callable[[], None]
    ) -> None:
        self.id = id
        self._lease_ended = lease_ended
        self._proposals, self._accepted, self._acceptance = 0, 0, 0.0
        self._warned = False
        self._adopt(progress)

    def record(self, log_alpha: float, accepted: bool) -> None:
        """Count a proposal. When its lease ends this reports, and `value` may change."""
        if log_alpha < 0:
            self._acceptance += exp(log_alpha)
        elif log_alpha >= 0:
            self._acceptance += 1
        else:
            accepted = False
            self._warn_of_nan()
        if accepted:
            self._accepted += 1
        self._proposals += 1
        if self._proposals >= self._lease:
            self._lease_ended()

    def _warn_of_nan(self) -> None:
        if not self._warned:
            self._warned = True
            message = f"{self.id!r}: log_alpha is NaN. Such proposals count as rejections."
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _adopt(self, progress: OperatorProgress) -> None:
        self.progress, self.value, self._lease = progress, progress.value, progress.report_after

    def _take(self) -> _Counts:
        counts = _Counts(self._proposals, self._accepted, self._acceptance)
        self._proposals, self._accepted, self._acceptance = 0, 0, 0.0
        return counts

    def _put_back(self, counts: _Counts) -> None:
        self._proposals += counts.proposals
        self._accepted += counts.accepted
        self._acceptance += counts.acceptance


class LiveRun:
    """Made by `Client.open_run`. Use it from one thread."""

    def __init__(
        self,
        connection: Connection,
        name: str,
        chain: str,
        findings: list[Finding],
        sample_through_outage: bool,
    ) -> None:
        self.name = name
        self.findings = findings
        """What opening the run had to say, and then any new warning in a report's answer."""
        self.calls = 0
        """How many reports this chain has made."""
        self._connection = connection
        self._chain_path, self._reports_path = (
            run_path(name, "chains", chain),
            run_path(name, "reports"),
        )
        self._sample_through_outage = sample_through_outage
        self._quiet_until = 0.0
        self._in_flight: tuple[bytes, dict[str, _Counts]] | None = None
        self._interrupted: bytes | None = None
        """The data of a call to `report` that raised, and that has been or will be sent."""

        view = RunView.model_validate_json(connection.call("PUT", self._chain_path))
        self._writer = view.writer
        self.operators = {
            key: LiveOperator(key, progress, self._lease_ended)
            for key, progress in view.operators.items()
        }
        self.statistics: dict[str, StatisticProgress] = dict(view.statistics)
        self.regressions: dict[str, RegressionProgress] = dict(view.regressions)
        self.covariances: dict[str, CovarianceProgress] = dict(view.covariances)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, failure: object, _trace: TracebackType | None) -> None:
        if failure is None:
            self.close()
        else:  # The sampler's own failure matters more, and should not wait for an outage to end.
            with suppress(RefusedError, UnavailableError):
                self.close(retry_for=0)

    def report(
        self,
        *,
        statistics: Mapping[str, Any] | None = None,
        regressions: Mapping[str, tuple[Any, Any]] | None = None,
        covariances: Mapping[str, Any] | None = None,
    ) -> None:
        """Report now, with every operator's pending counts. All parts apply together.

        By id: one observation per statistic, rows `(x, y)` per regression, draws per covariance.
        After an `UnavailableError` or Ctrl-C, make the same call again: it counts once.
        """
        data = statistics, regressions, covariances
        self._finish_in_flight()
        interrupted, self._interrupted = self._interrupted, None
        if interrupted is not None and interrupted == encode({"data": data}):
            return
        counts = {key: progress.count for key, progress in self.statistics.items()}
        try:
            self._send(
                statistics={
                    key: {"iteration": counts.get(key, 0) + 1, "observations": [observation]}
                    for key, observation in (statistics or {}).items()
                },
                regressions={
                    key: {"x": packed_rows(x), "y": y}
                    for key, (x, y) in (regressions or {}).items()
                },
                covariances={key: {"draws": draws} for key, draws in (covariances or {}).items()},
            )
        finally:
            if self._in_flight is not None and any(data):
                self._interrupted = encode({"data": data})

    def freeze(
        self, operators: list[str] | None = None, covariances: list[str] | None = None
    ) -> None:
        """End the adaptation of the parts named, or of all."""
        self._change_run("freeze", {"operators": operators, "covariances": covariances})

    def restart(self, operators: Mapping[str, float | None]) -> None:
        """Restart dual averaging from the values given, or with None from the averaged value."""
        self._change_run("restarts", {"operators": operators})

    def checkpoint(self) -> dict[str, Any]:
        """Plain JSON data to keep with the sampler's save, for `open_run` on a restart."""
        self._finish_in_flight()
        return {
            "snapshot": from_json(self._connection.call("GET", run_path(self.name, "snapshot"))),
            "operators": {
                key: {
                    "value": operator.value,
                    "report_after": operator._lease,
                    "proposals": operator._proposals,
                    "accepted": operator._accepted,
                    "acceptance": operator._acceptance,
                }
                for key, operator in self.operators.items()
            },
        }

    def close(self, *, retry_for: float | None = None) -> None:
        """Report what is pending, and close the chain."""
        self._flush(retry_for)
        query = {"writer": self._writer}
        self._connection.call("DELETE", self._chain_path, query=query, retry_for=retry_for)

    def _restore(self, saved: Mapping[str, Mapping[str, Any]], *, values: bool) -> None:
        for key in saved.keys() & self.operators.keys():
            operator, pending = self.operators[key], saved[key]
            operator._put_back(_Counts(*(pending[field] for field in _Counts._fields)))
            if values:
                operator.value, operator._lease = pending["value"], pending["report_after"]

    def _change_run(self, route: str, request: Mapping[str, Any]) -> None:
        self._flush()
        response = self._connection.call("POST", run_path(self.name, route), encode(request))
        self._adopt(RunView.model_validate_json(response))

    def _lease_ended(self) -> None:
        if not self._sample_through_outage:
            return self._flush()
        if time.monotonic() >= self._quiet_until:
            try:
                return self._flush(retry_for=0)
            except UnavailableError:
                self._quiet_until = time.monotonic() + _OUTAGE_PAUSE_SECONDS
        for operator in self.operators.values():
            operator._lease = operator._proposals + operator.progress.report_after
        return None

    def _flush(self, retry_for: float | None = None) -> None:
        self._finish_in_flight(retry_for)
        if any(operator._proposals for operator in self.operators.values()):
            self._send(retry_for)

    def _send(self, retry_for: float | None = None, **parts: Mapping[str, Any]) -> None:
        pending = {key: op for key, op in self.operators.items() if op._proposals}
        report = {
            "writer": self._writer,
            "sequence": self.calls + 1,
            "operators": {
                key: {
                    "proposals": operator._proposals,
                    "accepted": operator._accepted,
                    "mean_acceptance": operator._acceptance / operator._proposals,
                    "value": operator.value,
                }
                for key, operator in pending.items()
            },
        }
        body = encode(report | {name: part for name, part in parts.items() if part})
        # Counts are taken only now, so that a failure or Ctrl-C in `encode` loses none.
        self._in_flight = body, {key: operator._take() for key, operator in pending.items()}
        self._finish_in_flight(retry_for)

    def _finish_in_flight(self, retry_for: float | None = None) -> None:
        """A report whose outcome is unknown must be repeated as it was, before any other."""
        if self._in_flight is None:
            return
        body, taken = self._in_flight
        try:
            response = self._connection.call("POST", self._reports_path, body, retry_for=retry_for)
        except RefusedError:
            self._in_flight = self._interrupted = None
            for key, counts in taken.items():
                self.operators[key]._put_back(counts)
            raise
        self._in_flight, self.calls = None, self.calls + 1
        self._adopt(ReportAnswer.model_validate_json(response))

    def _adopt(self, response: ReportAnswer | RunView) -> None:
        for key, progress in response.operators.items():
            # Proposals recorded during an outage must be reported with the value that they used.
            if key in self.operators and not self.operators[key]._proposals:
                self.operators[key]._adopt(progress)
        self.statistics.update(response.statistics)
        self.regressions.update(response.regressions)
        self.covariances.update(response.covariances)
        if response.findings:
            known = {(finding.code, finding.path) for finding in self.findings}
            self.findings += (f for f in response.findings if (f.code, f.path) not in known)
