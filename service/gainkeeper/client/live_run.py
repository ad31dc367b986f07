"""An open chain, as a running sampler holds it."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from threading import Lock
from types import TracebackType
from typing import Any, NoReturn, Self

from pydantic_core import from_json

from gainkeeper.client.encoding import decode_snapshot, encode, no_content, packed_rows
from gainkeeper.client.errors import GainkeeperError, UnavailableError
from gainkeeper.client.http import Connection, Patience, run_path
from gainkeeper.client.live_operator import live_operators
from gainkeeper.client.live_weights import LiveWeights
from gainkeeper.client.outbox import Outbox, Parcel
from gainkeeper.client.recorder import Recorder
from gainkeeper.schemas.covariances import CovarianceView
from gainkeeper.schemas.regressions import RegressionProgress
from gainkeeper.schemas.runs import ReportAnswer, RunView
from gainkeeper.schemas.statistics import StatisticProgress

_BRIEF_TRY = Patience(timeout=1, retry_for=0)
_FIRST_QUIET_SECONDS, _LONGEST_QUIET_SECONDS = 5.0, 60.0


class LiveRun:
    """Made by `Client.open_run`. Use it from one thread of the process that opened it."""

    def __init__(
        self, connection: Connection, opened: RunView, chain: str, sample_through_outage: bool
    ) -> None:
        assert opened.name is not None
        self.name, self.chain, self.identity = opened.name, chain, opened.identity
        self.findings = opened.findings
        """What opening the run had to say, and then any new warning in a report's response."""
        self._connection = connection
        self._process, self._busy = os.getpid(), Lock()
        self._sample_through_outage = sample_through_outage
        self._quiet_until, self._quiet_seconds = 0.0, _FIRST_QUIET_SECONDS
        self._unreturned: tuple[Parcel, dict[str, int]] | None = None
        """The report of a call to `report` that has not returned, and its iteration numbers."""

        path, query = run_path(self.name, "chains", chain), {"identity": self.identity}
        view = connection.call(RunView.model_validate_json, "PUT", path, query=query)
        self._writer = view.writer
        self._outbox = Outbox(connection, run_path(self.name, "reports"), view.writer, self._adopt)
        self.operators = live_operators(view, self._lease_ended)
        self.statistics: dict[str, StatisticProgress] = dict(view.statistics)
        self.regressions: dict[str, RegressionProgress] = dict(view.regressions)
        self.covariances: dict[str, CovarianceView] = dict(view.covariances)
        self._other_recorders: dict[str, Recorder[Any]] = {}
        """By their keys in a checkpoint."""
        self._opening_weights = view.weights

    @property
    def calls(self) -> int:
        """How many reports this chain has made."""
        return self._outbox.sequence

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, failure: object, _trace: TracebackType | None) -> None:
        if failure is None:
            self.close()
        else:  # The sampler's own failure matters more, and should not wait for an outage to end.
            with suppress(GainkeeperError):
                self.close(retry_for=0)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A copy of an open run would report twice. Save `run.checkpoint()`.")

    def watch(self, read: Callable[[], Iterable[float]]) -> LiveWeights:
        """Where weights are tuned. `read` gives the quantities in the chain's present state."""
        if self._opening_weights is None or "weights" in self._other_recorders:
            raise GainkeeperError("Call `watch` once, on a run with `schedule.tune_weights`.")
        weights = LiveWeights(read, self._opening_weights, self.operators, self._lease_ended)
        self._other_recorders["weights"] = weights
        return weights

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
        data = statistics or {}, regressions or {}, covariances or {}
        with self._alone():
            self._outbox.settle()
            if not self._repeats_unreturned(data):
                counts = {key: progress.count for key, progress in self.statistics.items()}
                parcel = self._outbox.pack(self._recorders(), _estimates(counts, *data))
                self._unreturned = parcel, counts
                self._outbox.send(parcel)
        self._unreturned = None

    def freeze(
        self,
        operators: list[str] | None = None,
        covariances: list[str] | None = None,
        *,
        weights: bool = False,
    ) -> None:
        """End the adaptation of the parts named, or of all."""
        self._change_run(
            "freeze",
            {"operators": operators, "covariances": covariances, "weights": weights or None},
        )

    def restart(self, operators: Mapping[str, float | None]) -> None:
        """Restart dual averaging from the values given, or with None from the averaged value."""
        self._change_run("restarts", {"operators": operators})

    def checkpoint(self) -> dict[str, Any]:
        """Plain JSON data to keep with the sampler's save, for `open_run` on a restart."""
        with self._alone():
            self._outbox.settle()
            path, query = run_path(self.name, "snapshot"), self._expected()
            return {
                "snapshot": self._connection.call(decode_snapshot, "GET", path, query=query),
                "chain": self.chain,
                "operators": {key: operator._save() for key, operator in self.operators.items()},
                **{key: recorder._save() for key, recorder in self._other_recorders.items()},
            }

    def close(self, *, retry_for: float | None = None) -> None:
        """Report what is pending, and close the chain."""
        patience = Patience(retry_for=retry_for)
        with self._alone():
            if isinstance(weights := self._other_recorders.get("weights"), LiveWeights):
                weights._finish()
            self._flush(patience)
            if (writer := self._writer) is not None:
                self._writer = None
                path, query = run_path(self.name, "chains", self.chain), {"writer": writer}
                self._connection.call(no_content, "DELETE", path, query=query, patience=patience)

    def _load(self, checkpoint: Mapping[str, Any]) -> None:
        """A chain that rejoined may have reported the checkpoint's pending counts since."""
        codes = {finding.code for finding in self.findings}
        if "rejoined" not in codes:
            switched = not codes.isdisjoint(("gain_changed", "setting_changed"))
            for recorder in self._recorders():
                recorder._load(checkpoint, switched=switched)

    def _alone(self) -> Lock:
        if os.getpid() != self._process:
            raise GainkeeperError(
                "This run was opened by another process. After a fork, call `open_run` with "
                'mode="resume" and a `chain` of this process\'s own.'
            )
        if self._busy.locked():
            raise GainkeeperError(
                "This run is in the middle of a call. Use it from one thread. In a signal handler, "
                "set a flag, and act on it in the sampler's loop."
            )
        return self._busy

    def _recorders(self) -> list[Recorder[Any]]:
        return [*self.operators.values(), *self._other_recorders.values()]

    def _expected(self) -> dict[str, str | None]:
        return {"identity": self.identity, "writer": self._writer}

    def _repeats_unreturned(self, data: tuple[Mapping[str, Any], ...]) -> bool:
        if self._unreturned is None or not any(data):
            return False
        parcel, counts = self._unreturned
        sent = from_json(parcel.body)
        parts = from_json(encode(_estimates(counts, *data)))
        return parcel.acknowledged and parts == {k: sent[k] for k in _ESTIMATES if k in sent}

    def _change_run(self, route: str, request: Mapping[str, Any]) -> None:
        with self._alone():
            self._flush()
            path, body, read = (
                run_path(self.name, route),
                encode(request),
                RunView.model_validate_json,
            )
            self._adopt(self._connection.call(read, "POST", path, body, query=self._expected()))

    def _lease_ended(self) -> None:
        with self._alone():
            if self._sample_through_outage:
                self._flush_unless_down()
            else:
                self._flush()

    def _flush_unless_down(self) -> None:
        if time.monotonic() >= self._quiet_until:
            try:
                self._flush(_BRIEF_TRY)
            except UnavailableError:
                self._quiet_until = time.monotonic() + self._quiet_seconds
                self._quiet_seconds = min(2 * self._quiet_seconds, _LONGEST_QUIET_SECONDS)
            else:
                self._quiet_seconds = _FIRST_QUIET_SECONDS
                return
        for operator in self.operators.values():
            operator._extend_lease()

    def _flush(self, patience: Patience | None = None) -> None:
        self._outbox.settle(patience)
        parcel = self._outbox.pack(self._recorders(), {})
        if parcel.batches:
            self._outbox.send(parcel, patience)

    def _misses_final_factors(self, response: ReportAnswer | RunView) -> bool:
        """A chain of a pool learns of another's freeze when one of its operators stops tuning."""
        return bool(self.covariances.keys() - response.covariances.keys()) and any(
            key in self.operators and self.operators[key].tuning and not progress.tuning
            for key, progress in response.operators.items()
        )

    def _adopt(self, response: ReportAnswer | RunView) -> None:
        if self._misses_final_factors(response):
            view = self._connection.call(RunView.model_validate_json, "GET", run_path(self.name))
            self.covariances.update(view.covariances)
        for key in response.operators.keys() & self.operators.keys():
            self.operators[key]._adopt(response)
        for recorder in self._other_recorders.values():
            recorder._adopt(response)
        self.statistics.update(response.statistics)
        self.regressions.update(response.regressions)
        self.covariances.update(response.covariances)
        if response.findings:
            known = {(finding.code, finding.path) for finding in self.findings}
            self.findings += (f for f in response.findings if (f.code, f.path) not in known)


_ESTIMATES = ("statistics", "regressions", "covariances")


def _estimates(counts: Mapping[str, int], *data: Mapping[str, Any]) -> dict[str, Any]:
    statistics, regressions, covariances = data
    parts = (
        {
            key: {"iteration": counts.get(key, 0) + 1, "observations": [observation]}
            for key, observation in statistics.items()
        },
        {key: {"x": packed_rows(x), "y": y} for key, (x, y) in regressions.items()},
        {key: {"draws": draws} for key, draws in covariances.items()},
    )
    return {section: part for section, part in zip(_ESTIMATES, parts, strict=True) if part}
