"""A typed method for every route."""

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json

from gainkeeper.client.encoding import JsonLike, decode_snapshot, encode, no_content, packed_record
from gainkeeper.client.http import Connection, run_path
from gainkeeper.client.live_run import LiveRun
from gainkeeper.schemas.analysis import GainAnalysis
from gainkeeper.schemas.beast import BeastAnalysis
from gainkeeper.schemas.checks import AnyCheck, FileCheck
from gainkeeper.schemas.diagnostics import Diagnostics
from gainkeeper.schemas.gains import GainUpdates, GainValues
from gainkeeper.schemas.health import Health
from gainkeeper.schemas.history import History
from gainkeeper.schemas.orders import OrderTable
from gainkeeper.schemas.runs import (
    Mode,
    OnChange,
    ReportAnswer,
    Rewind,
    RunOrder,
    RunPage,
    RunSort,
    RunSummary,
    RunView,
    Section,
)
from gainkeeper.schemas.simulations import Simulation

A = TypeVar("A", bound=BaseModel)

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """A connection to a Gainkeeper service.

    `url` and `token` default to `GAINKEEPER_URL` and `GAINKEEPER_TOKEN`. A request waits `timeout`
    seconds for its response, and is retried for `retry_for` seconds where that is safe.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float = 60,
        retry_for: float = 300,
    ) -> None:
        url = url or os.environ.get("GAINKEEPER_URL") or DEFAULT_URL
        token = token or os.environ.get("GAINKEEPER_TOKEN")
        self._connection = Connection(url, token, timeout, retry_for)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def open_run(
        self,
        name: str,
        config: JsonLike,
        *,
        mode: Mode = "create",
        chain: str | int = 0,
        checkpoint: Mapping[str, Any] | None = None,
        rewind: Rewind = "own",
        on_change: OnChange = "refuse",
        start_from: str | None = None,
        sample_through_outage: bool = False,
    ) -> LiveRun:
        """Create or resume a run, and open a chain on it.

        With a `checkpoint`, whatever the `mode`, the run is rewound to it. If other chains have
        reported since, this chain rejoins them instead, unless `rewind` is "all".
        With `sample_through_outage`, `record` never waits for a service that is down: the sampler
        continues at its last values, and reports when the service is back.
        """
        if checkpoint is None:
            view = self.put_run(name, config, mode=mode, on_change=on_change, start_from=start_from)
        else:
            snapshot, saver = checkpoint["snapshot"], checkpoint.get("chain", chain)
            view = self.restore(
                name,
                config,
                snapshot,
                chain=saver,
                as_chain=chain,
                rewind=rewind,
                on_change=on_change,
            )
        run = LiveRun(self._connection, view, str(chain), sample_through_outage)
        if checkpoint is not None:
            run._load(checkpoint)
        return run

    def put_run(
        self,
        name: str,
        config: JsonLike,
        *,
        mode: Mode = "create",
        on_change: OnChange = "refuse",
        start_from: str | None = None,
    ) -> RunView:
        """Create or resume a run without opening a chain."""
        query = {"mode": mode, "on_change": on_change, "start_from": start_from}
        return self._call(RunView, "PUT", run_path(name), config, query=query)

    def get_run(self, name: str) -> RunView:
        return self._call(RunView, "GET", run_path(name))

    def list_runs(
        self, contains: str | None = None, *, sort: RunSort = "name", order: RunOrder = "asc"
    ) -> Iterator[RunSummary]:
        """The runs, fetched a page at a time."""
        after = None
        while True:
            query = {
                "after": after,
                "limit": 1000,
                "contains": contains,
                "sort": sort,
                "order": order,
            }
            page = self._call(RunPage, "GET", "/v1/runs", query=query)
            yield from page.runs
            if (after := page.next) is None:
                return

    def delete_run(self, name: str, *, identity: str | None = None) -> None:
        """With an `identity`, a run that has since taken the name is not deleted."""
        query = {"identity": identity}
        self._connection.call(no_content, "DELETE", run_path(name), query=query, repeatable=False)

    def open_chain(self, name: str, chain: str | int = 0) -> RunView:
        return self._call(RunView, "PUT", run_path(name, "chains", str(chain)))

    def close_chain(self, name: str, chain: str | int = 0, *, writer: str | None = None) -> None:
        path = run_path(name, "chains", str(chain))
        self._connection.call(no_content, "DELETE", path, query={"writer": writer})

    def report(self, name: str, report: Mapping[str, Any]) -> ReportAnswer:
        """A lost response is retried only if the report has a `writer` and `sequence`."""
        path, repeatable = run_path(name, "reports"), report.get("writer") is not None
        return self._call(ReportAnswer, "POST", path, report, repeatable=repeatable)

    def replay(
        self,
        name: str,
        operator: Sequence[str],
        accepted: Any,
        log_alpha: Any,
        *,
        writer: str | None = None,
        sequence: int | None = None,
    ) -> RunView:
        """Apply a record of proposals. The columns may be lists or NumPy arrays."""
        record = packed_record(operator, accepted, log_alpha)
        record |= {"writer": writer, "sequence": sequence}
        path = run_path(name, "replays")
        return self._call(RunView, "POST", path, record, repeatable=writer is not None)

    def freeze(
        self,
        name: str,
        operators: list[str] | None = None,
        covariances: list[str] | None = None,
        *,
        weights: bool = False,
    ) -> RunView:
        request = {"operators": operators, "covariances": covariances, "weights": weights or None}
        return self._call(RunView, "POST", run_path(name, "freeze"), request)

    def restart(self, name: str, operators: Mapping[str, float | None]) -> RunView:
        return self._call(RunView, "POST", run_path(name, "restarts"), {"operators": operators})

    def get_snapshot(self, name: str) -> dict[str, Any]:
        """Plain JSON data, to be stored as it is."""
        return self._connection.call(decode_snapshot, "GET", run_path(name, "snapshot"))

    def put_snapshot(
        self,
        name: str,
        snapshot: JsonLike,
        *,
        expected_revision: int | None = None,
        replace: bool = False,
    ) -> RunView:
        """Only with `replace` may another run's snapshot overwrite this one."""
        query = {
            "expected_revision": expected_revision,
            "replace": replace,
            "request_id": secrets.token_hex(16),
        }
        return self._call(RunView, "PUT", run_path(name, "snapshot"), snapshot, query=query)

    def restore(
        self,
        name: str,
        config: JsonLike,
        snapshot: JsonLike,
        *,
        chain: str | int | None = None,
        as_chain: str | int | None = None,
        rewind: Rewind = "own",
        on_change: OnChange = "refuse",
    ) -> RunView:
        """Put back a snapshot and resume it, both or neither.

        `chain` is the one that saved it, and `as_chain` the one that returns with it.
        """
        request = {"config": from_json(encode(config)), "snapshot": snapshot}
        query = {
            "chain": chain,
            "as_chain": as_chain,
            "rewind": rewind,
            "on_change": on_change,
            "request_id": secrets.token_hex(16),
        }
        return self._call(RunView, "POST", run_path(name, "restore"), request, query=query)

    def history(
        self, name: str, *, section: Section | None = None, id: str | None = None, points: int = 500
    ) -> History:
        query = {"section": section, "id": id, "points": points}
        return self._call(History, "GET", run_path(name, "history"), query=query)

    def diagnostics(self, name: str) -> Diagnostics:
        return self._call(Diagnostics, "GET", run_path(name, "diagnostics"))

    def validate(self, config: JsonLike) -> RunView:
        return self._call(RunView, "POST", "/v1/validate", config)

    def gain_values(self, gain: JsonLike, steps: Sequence[int] | Mapping[str, int]) -> GainValues:
        return self._call(GainValues, "POST", "/v1/gains/values", {"gain": gain, "steps": steps})

    def gain_updates(
        self, gain: JsonLike, observations: Any, *, start: Any = None, count: int = 0
    ) -> GainUpdates:
        request = {"gain": gain, "start": start, "observations": observations, "count": count}
        return self._call(GainUpdates, "POST", "/v1/gains/updates", request)

    def gain_analysis(
        self,
        gain: JsonLike,
        *,
        steps: int | None = None,
        target_acceptance: float | None = None,
        noise_variance: float | None = None,
    ) -> GainAnalysis:
        given = _given(
            steps=steps, target_acceptance=target_acceptance, noise_variance=noise_variance
        )
        return self._call(GainAnalysis, "POST", "/v1/gains/analysis", {"gain": gain, **given})

    def simulate(self, gains: Mapping[str, JsonLike], **settings: Any) -> Simulation:
        """Compare gains, by label. `settings` are the route's other fields, such as `target`."""
        return self._call(Simulation, "POST", "/v1/simulations", {"gains": gains, **settings})

    def model_order(
        self,
        *,
        series: Any = None,
        max_order: int | None = None,
        x: Any = None,
        y: Any = None,
        intercept: bool | None = None,
    ) -> OrderTable:
        """Give `series` and `max_order`, or `x` and `y`."""
        given = _given(series=series, max_order=max_order, x=x, y=y, intercept=intercept)
        return self._call(OrderTable, "POST", "/v1/regressions/order", given)

    def check(self, *files: str | Path, **options: object) -> AnyCheck:
        """Check any files as `gainkeeper check` does. `options` are the route's other fields."""
        with ExitStack() as stack:
            form: list[tuple[str, Any]] = [
                ("files", stack.enter_context(Path(file).open("rb"))) for file in files
            ]
            form += ((name, str(value).encode()) for name, value in _given(**options).items())
            return self._call(FileCheck, "POST", "/v1/checks", form=form).root

    def read_beast(
        self,
        xml: str | Path,
        *,
        state: str | Path | None = None,
        variables: Mapping[str, str] | None = None,
        beast_version: str | None = None,
    ) -> BeastAnalysis:
        """Check the analysis in an XML file, and with its state file make a snapshot of it."""
        with Path(xml).open("rb") as file:
            form = _given(
                xml=file,
                state=state and Path(state).read_bytes(),
                variables=encode(variables) if variables else None,
                beast_version=beast_version and beast_version.encode(),
            )
            return self._call(BeastAnalysis, "POST", "/v1/beast/analyses", form=form)

    def write_beast_state(self, name: str, state: str | Path) -> bytes:
        """The content of a state file, with the run's tuning written in."""
        form = {"state": Path(state).read_bytes()}
        return self._connection.call(bytes, "POST", run_path(name, "beast-state"), form=form)

    def health(self) -> Health:
        return self._call(Health, "GET", "/health")

    def _call(
        self, model: type[A], method: str, path: str, body: JsonLike | None = None, **options: Any
    ) -> A:
        content = None if body is None else encode(body)
        return self._connection.call(model.model_validate_json, method, path, content, **options)


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
