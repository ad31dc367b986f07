"""No caller stalls another. `python -m benchmarks.isolation` has the timings."""

import asyncio
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

import psutil
import pytest
from sqlalchemy import func, select

from gainkeeper import reads
from gainkeeper.changes import Changes
from gainkeeper.errors import quote, suggest
from gainkeeper.keeper import Keeper
from gainkeeper.runs import attempts
from gainkeeper.runs.history import TraceQuery
from gainkeeper.runs.identity import Expected
from gainkeeper.runs.reports import apply_report, parse_report
from gainkeeper.runs.snapshots import Overwrite
from gainkeeper.runs.state import Outcome
from gainkeeper.schemas import limits
from gainkeeper.store import tables
from gainkeeper.store.address import Address
from gainkeeper.store.history import read_history
from gainkeeper.store.pages import PageQuery
from gainkeeper.store.store import Store
from gainkeeper.workers import Job, Workers
from tests.support.api import Api, codes, new_run_path
from tests.support.service import Service, metric, wait_until

POWER = {"kind": "power", "exponent": 1}
CONFIG = {
    "operators": [{"id": "w", "value": 1}],
    "statistics": [{"id": key, "gain": POWER, "start": 0} for key in "ab"],
}
BATCH = {"w": {"proposals": 1, "accepted": 0}}
REPORT = json.dumps({"operators": BATCH}).encode()
VALUES = json.dumps({"gain": POWER, "steps": {"count": 500_000}}).encode()
IMPATIENT = """
from gainkeeper.schemas import limits
limits.STALL_SECONDS, limits.HELD_BODY_BYTES = 1, 2**24
from gainkeeper.cli import app
app()
"""


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    command = sys.executable, "-c", IMPATIENT
    with Service(tmp_path_factory.mktemp("impatient"), command=command) as service:
        yield service


def post(path, body, declared=None):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {declared or len(body)}\r\n\r\n".encode() + body


def connected(service, sent):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", service.port))
    connection.sendall(sent)
    return connection


def test_silent_and_stalled_callers_are_cut_off_but_an_idle_one_is_not(impatient):
    health = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    stalls = b"", b"GET /hea", post("/v1/validate", b" " * 100_000, declared=200_000)
    with ExitStack() as stack:
        idle, *stalled = (stack.enter_context(connected(impatient, s)) for s in (health, *stalls))
        for connection in stalled:
            with suppress(ConnectionResetError):
                assert connection.recv(100) == b""
        idle.recv(4096)
        idle.sendall(health)
        assert idle.recv(4096).startswith(b"HTTP/1.1 200")


def test_unread_responses_have_a_budget_and_a_deadline(impatient):
    with Api(impatient.url) as api, ExitStack() as stack:
        start = [index / 7 for index in range(100_000)]
        run = api.create({"statistics": [{"id": k, "gain": POWER, "start": start} for k in "abcd"]})
        ask = f"GET {run}/snapshot HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        readers = [stack.enter_context(connected(impatient, ask)) for _ in range(4)]
        assert {reader.recv(12)[-3:] for reader in readers} == {b"200", b"503"}
        wait_until(lambda: metric(api, "gainkeeper_requests_in_progress") == 0)
        assert api.snapshot(run)["statistics"]["a"]["value"] == start


def test_work_for_a_caller_who_has_gone_is_dropped(impatient):
    simulation = {"gains": {"auto": {"kind": "auto"}}, "proposals": 10**7, "repeats": 2}
    request = post("/v1/simulations", json.dumps(simulation).encode())
    with Api(impatient.url) as api:
        with ExitStack() as callers:
            for _ in range(10):
                callers.enter_context(connected(impatient, request))
            wait_until(lambda: metric(api, "gainkeeper_worker_jobs") == 10)
        wait_until(lambda: metric(api, "gainkeeper_worker_jobs") == 0)
        assert (
            metric(api, "gainkeeper_request_seconds_count", route="/v1/simulations", status="200")
            == 0
        )


def test_a_worker_that_dies_in_the_middle_of_its_result_costs_one_retry(impatient):
    service = psutil.Process(impatient.process.pid)
    with Api(impatient.url) as api, ThreadPoolExecutor(1) as thread:
        api.send("POST", "/v1/gains/values", VALUES).raise_for_status()
        wait_until(lambda: all(w.status() == psutil.STATUS_SLEEPING for w in service.children()))
        sent = thread.submit(api.send, "POST", "/v1/gains/values", VALUES)
        wait_until(lambda: any(w.status() == psutil.STATUS_RUNNING for w in service.children()))
        service.suspend()  # The worker fills its pipe, and waits there with the rest.
        try:
            wait_until(
                lambda: all(w.status() == psutil.STATUS_SLEEPING for w in service.children())
            )
            for worker in service.children():
                worker.kill()
        finally:
            service.resume()
        assert codes(sent.result().json()["findings"]) == ["worker_lost"]
        api.ok("POST", "/v1/validate", b"{}".ljust(100_000))


class InlineWorkers:
    """Lets a test choose what happens while a worker computes."""

    def __init__(self, meanwhile=None):
        self.meanwhile, self.jobs = meanwhile, 0

    async def run(self, function, *args):
        self.jobs += 1
        if self.meanwhile:
            await self.meanwhile()
        return function(*args)


def test_a_heavy_change_gets_past_a_replica_that_keeps_writing(new_database):
    async def scenario(mine, theirs):
        for name in ("run", "other"):
            await theirs.open_run(name, json.dumps(CONFIG).encode(), "create", "refuse", None)
        rivals = []

        async def meanwhile():
            rivals.append(asyncio.create_task(theirs.report("run", REPORT)))
            await asyncio.wait(rivals, timeout=0.3)
            await theirs.report("other", REPORT)

        heavy = Job(lambda run: apply_report("run", parse_report(REPORT), run), cost=10**9)
        await Changes(mine, InlineWorkers(meanwhile)).commit("run", heavy)
        await asyncio.gather(*rivals)
        run = await mine.read("run")
        assert (run.state.steps, run.reserved_until) == (1 + len(rivals), 0)
        assert len(rivals) <= 3

    url = Address.parse(new_database()).url
    with closing(Store(url)) as one, closing(Store(url)) as other:
        asyncio.run(scenario(one, Keeper(other, Workers(1))))


def test_a_report_loads_and_ships_only_the_estimates_that_it_names(new_database):
    async def create(store):
        keeper = Keeper(store, Workers(1))
        await keeper.open_run("run", json.dumps(CONFIG).encode(), "create", "refuse", None)

    async def report(store):
        keeper, observed = Keeper(store, Workers(1)), {"iteration": 1, "observations": [5]}
        assert (await keeper.report("run", REPORT)).run.state.statistics == {}
        outcome = await keeper.report("run", json.dumps({"statistics": {"b": observed}}).encode())
        assert list(outcome.run.state.statistics) == ["b"]
        run = await store.read("run")
        assert [(key, part.value) for key, part in run.state.statistics.items()] == [
            ("a", 0),
            ("b", 5),
        ]
        assert list(attempts.narrowed(run, [("statistics", "a")]).state.statistics) == ["a"]
        assert (await store.page(PageQuery(1))).runs[0].iterations == 1

    url = Address.parse(new_database()).url
    for scenario in (create, report):
        with closing(Store(url)) as store:
            asyncio.run(scenario(store))


def test_a_report_loads_and_ships_the_weights_only_if_it_watches(new_database):
    config = {
        "schedule": {"tune_weights": True},
        "quantities": [{"id": "x"}],
        "operators": [{"id": key, "value": 1} for key in "wv"],
    }
    watch = {"round": 0, "operators": {"w": {"proposals": 7, "seconds": 1}}}

    async def create(keeper):
        await keeper.open_run("run", json.dumps(config).encode(), "create", "refuse", None)

    async def report(keeper):
        assert (await keeper.report("run", REPORT)).run.state.weights is None
        run = (await keeper.report("run", json.dumps({"watch": watch}).encode())).run
        assert attempts.narrowed(run, []).state.weights is None
        heavy = Job(partial(apply_report, "run", parse_report(REPORT)), cost=10**9)
        await Changes(keeper.store, keeper.workers).commit("run", heavy, needs=[])

    async def read(keeper):
        state = (await keeper.run("run")).state
        assert (state.steps, state.weights.steps) == (2, 7)

    url = Address.parse(new_database()).url
    for scenario in (create, report, read):
        with closing(Store(url)) as store:
            asyncio.run(scenario(Keeper(store, InlineWorkers())))


OWN_COVARIANCE = {"id": "w", "type": "random_walk", "dimension": 200, "covariance": "dense"}
MANY = [{"id": f"o{index}", "value": 1} for index in range(200)]


@pytest.mark.parametrize(
    ("config", "report"),
    [
        ({"operators": [OWN_COVARIANCE]}, {"operators": BATCH}),
        (
            {"schedule": {"tune_until": 1}, "operators": [*MANY, *CONFIG["operators"]]},
            {"operators": BATCH},
        ),
        (CONFIG, {"statistics": {"a": {"iteration": 1, "observations": [0] * 10_000}}}),
    ],
    ids=["a large factor", "the end of tuning", "many observations"],
)
def test_a_small_report_with_large_effects_goes_to_a_worker(tmp_path, config, report):
    async def scenario(keeper):
        await keeper.open_run("run", json.dumps(config).encode(), "create", "refuse", None)
        before = keeper.workers.jobs
        await keeper.report("run", json.dumps(report).encode())
        assert keeper.workers.jobs == before + 1

    with closing(Store(Address.of_file(tmp_path / "runs.db").url)) as store:
        asyncio.run(scenario(Keeper(store, InlineWorkers())))


@pytest.mark.parametrize(
    "operator",
    [OWN_COVARIANCE, {"id": "w", "gain": {"kind": "values", "values": [0.125] * 20_000}}],
)
def test_a_large_run_is_known_to_be_large_before_it_is_loaded(api, service, operator):
    name = api.create({"operators": [operator | {"value": 1}]}).rpartition("/")[2]
    with closing(Store(Address.of_file(service.folder / "gainkeeper.db").url)) as store:
        for _ in range(2):
            assert asyncio.run(store.cost(name)) > limits.LIGHT_COST
            asyncio.run(store.read(name))


def test_a_rewind_removes_a_long_history_in_slices(new_database):
    config = {"operators": MANY[:110]}
    ids = [operator["id"] for operator in config["operators"]]
    record = {"operator": ids * 50, "accepted": [True] * 5500, "log_alpha": [-1] * 5500}

    def count_points(reading):
        return reading.connection.scalar(select(func.count()).select_from(tables.points))

    async def scenario(keeper):
        store = keeper.store
        await keeper.open_run("run", json.dumps(config).encode(), "create", "refuse", None)
        await keeper.replay("run", json.dumps(record).encode())
        snapshot, traces = await keeper.snapshot(Expected("run")), TraceQuery(None, None, 500)
        before = json.loads(await store.ask(partial(reads.traces, "run", traces)))["operators"]
        revision = (await keeper.replay("run", json.dumps(record).encode())).run.revision

        counts = [await store.ask(count_points)]
        rewind = keeper.put_snapshot("run", snapshot, Overwrite(revision, False, None))
        rewinding = asyncio.create_task(rewind)
        while not rewinding.done():  # Another caller of the writer gets in between the slices.
            await store.write("other", Outcome)
            counts.append(await store.ask(count_points))
        assert len(set(counts)) > 2 and await store.ask(count_points) == 110 * 51
        after = json.loads(await store.ask(partial(reads.traces, "run", traces)))["operators"]
        assert all(after[key]["value"] == before[key]["value"] for key in ids)

    with closing(Store(Address.parse(new_database()).url)) as store:
        asyncio.run(scenario(Keeper(store, InlineWorkers())))


def test_a_long_history_is_written_in_slices_and_read_only_where_shown(api, service):
    ids = [f"o{index}" for index in range(20)]
    config, rows = (
        {"operators": [{"id": key, "value": 1} for key in ids]},
        [(k, True, -1) for k in ids],
    )
    whole, pieces = api.create(config), api.create(config)
    api.replay(whole, rows * 1000)
    for _ in range(100):
        api.replay(pieces, rows * 10)
    first, second = (api.ok("GET", f"{run}/history")["operators"] for run in (whole, pieces))
    assert all(first[key]["value"] == second[key]["value"] for key in ids)

    name = whole.rpartition("/")[2]
    with closing(Store(Address.of_file(service.folder / "gainkeeper.db").url)) as store:
        query = TraceQuery(None, None, 3)
        read = asyncio.run(store.ask(lambda r: read_history(r.connection, r.run(name), query)))
    assert {len(json.loads(trace)) for trace in read.traces.values()} == {2}
    api.ok("DELETE", whole)
    api.refused(404, "GET", whole)


def test_the_nearest_of_many_long_ids_is_found():
    ids = [f"{index:04}".join(["ACGT" * 24] * 2) for index in range(2000)]
    assert suggest(ids[1234] + "T", ids) == f"Did you mean {quote(ids[1234])}?"


def test_counts_near_the_limit_are_no_failure(api):
    most = {"w": {"proposals": limits.COUNT, "accepted": limits.COUNT // 2}}
    full = api.create(
        {"operators": [{"id": "w", "value": 1, "target_acceptance": 0.5, "gain": {"kind": "auto"}}]}
    )
    api.report(full, operators=most)
    assert codes(api.refused(422, "POST", f"{full}/reports", {"operators": most})) == [
        "limit_exceeded"
    ]

    nearly, copy = api.create(CONFIG), new_run_path()
    api.report(nearly, operators={"w": {"proposals": limits.COUNT - 5, "accepted": 0}})
    api.ok("PUT", f"{copy}/snapshot", api.snapshot(nearly))
    api.report(copy, operators=BATCH)
    api.ok("GET", f"{copy}/diagnostics")


def test_a_checkpoint_may_exceed_the_limits_of_other_bodies(api):
    start = [[[[-1.2345678901234567e-100]]]] * limits.ARRAY_NUMBERS
    statistics = [{"id": key, "gain": POWER, "start": start} for key in "ab"]
    run = api.create({"statistics": statistics})
    restore = {"config": {"statistics": statistics}, "snapshot": api.snapshot(run)}
    body = json.dumps(restore).encode().ljust(limits.BODY_BYTES + 1)
    assert body.count(b"[") > limits.JSON_CONTAINERS
    api.send("POST", f"{run}/restore", body).raise_for_status()
    api.ok("DELETE", run)
