"""One function per goal. Every write is durable, and every figure includes its commit."""

import itertools
import json
import math
import multiprocessing
import sqlite3
import statistics
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import numpy as np
import psutil

from benchmarks.speed import inputs, peers
from benchmarks.speed.crowd import crowd
from benchmarks.speed.measuring import ROUNDS, Row, latencies, p99_ms, rates
from gainkeeper import Client
from tests.support.api import Api
from tests.support.postgres import Postgres
from tests.support.service import Service

PROPOSALS = 1_000_000
CLIENTS = 32


def reporter(client, name, operators=1):
    """A call that makes one durable report, with a writer and a sequence."""
    run = client.open_run(name, inputs.config(operators))
    operator, log_alphas = run.operators["op0"], itertools.cycle(inputs.log_alphas(10_000).tolist())

    def report():
        calls = run.calls
        operator.record(next(log_alphas), False)
        if run.calls == calls:
            run.report()

    return report


def proposals(folder):
    from pymc.step_methods.step_sizes import DualAverageAdaptation

    log_alphas = inputs.log_alphas(PROPOSALS).tolist()
    acceptances = [math.exp(log_alpha) for log_alpha in log_alphas]
    config = inputs.config(gain_exponent=None, gain={"kind": "auto"})

    calls = []

    def ours(name):
        start = time.perf_counter()
        with client.open_run(name, config) as run:
            operator = run.operators["op0"]
            for log_alpha in log_alphas:
                # A real chain responds to the value, and without that `auto` would never converge.
                operator.record(log_alpha * operator.value, False)
        calls.append(run.calls)
        return time.perf_counter() - start

    def theirs():
        start = time.perf_counter()
        adaptation = DualAverageAdaptation(1.0, 0.234, 0.05, 0.75, 10)
        for acceptance in acceptances:
            adaptation.current(True)
            adaptation.update(acceptance, True)
        return time.perf_counter() - start

    with Service(folder) as service, Client(service.url) as client:
        rounds = [(ours(str(index)), theirs()) for index in range(ROUNDS)]
    ours_us, theirs_us = (1e6 / PROPOSALS * statistics.median(r) for r in zip(*rounds, strict=True))
    work = "Cost per proposal, 1,000,000 with `auto`"
    yield Row(work, ours_us, "µs", "PyMC in process", theirs_us, at_most=0.5)
    yield Row("… their reports", statistics.median(calls), "calls")


def single(folder):
    with (
        Service(folder) as service,
        Client(service.url) as client,
        closing(HTTPConnection("127.0.0.1", service.port)) as bare,
        peers.optuna_trial(folder) as trial,
    ):
        steps, headers = itertools.count(), {"Content-Type": "application/json"}
        client.put_run("bare", inputs.config())
        bodies = inputs.report_bodies(client.open_chain("bare").writer)

        def bare_report():
            bare.request("POST", "/v1/runs/bare/reports", next(bodies), headers)
            assert json.loads(bare.getresponse().read())["steps"]

        bare_rate, ours, theirs = rates(
            bare_report,
            reporter(client, "single"),
            lambda: trial.report(math.sin(n := next(steps)), n),
        )
    yield Row("Single reports, bare HTTP client", bare_rate, "/s", "Optuna", theirs, at_least=2)
    yield Row("Single reports, our client", ours, "/s", "Optuna", theirs, at_least=1.3)


def concurrent(folder):
    with ExitStack() as stack:
        empty = stack.enter_context(peers.serving(peers.EMPTY_ENDPOINT, folder))
        postgres = stack.enter_context(Postgres()).new_database()
        for database, url in (("SQLite", None), ("PostgreSQL", postgres)):
            service = stack.enter_context(Service(folder / database, database_url=url))
            client = stack.enter_context(Client(service.url))
            for runs in (1, CLIENTS):
                callers = []
                for index in range(CLIENTS):
                    client.put_run(name := f"{runs}-{index % runs}", inputs.config())
                    bodies = inputs.report_bodies(client.open_chain(name, index).writer)
                    callers.append((f"/v1/runs/{name}/reports", bodies))
                idle = [("/empty", itertools.repeat(b"{}"))] * CLIENTS
                crowd(service.port, callers, 1)
                rounds = [
                    (crowd(service.port, callers, 1), crowd(empty, idle, 1)) for _ in range(3)
                ]
                ours, theirs = (statistics.median(r[side][1] for r in rounds) for side in (0, 1))
                work = f"32 clients on {runs} run{'s' * (runs > 1)}, {database}"
                yield Row(work, ours, "/s", "empty endpoint", theirs, at_least=0.25)
                waits = [latency for (each, _), _ in rounds for latency in each]
                yield Row("… their p99", p99_ms(waits), "ms")


def replays(folder):
    with (
        Service(folder) as service,
        Client(service.url) as client,
        Api(service.url) as api,
        peers.optuna_trial(folder) as trial,
    ):
        client.put_run("replays", inputs.config(5))
        writer, sequence = client.open_chain("replays").writer, itertools.count(1)
        small, large = inputs.record(1000, 5), inputs.record(100_000, 5)
        batches = itertools.cycle([inputs.log_alphas(1000 + n)[:1000].tolist() for n in range(2)])
        path, listed = "/v1/runs/replays/replays", json.dumps(large).encode()
        small_rate, large_rate, listed_rate, theirs = rates(
            lambda: client.replay("replays", **small, writer=writer, sequence=next(sequence)),
            lambda: client.replay("replays", **large, writer=writer, sequence=next(sequence)),
            lambda: api.ok("POST", path, listed),
            lambda: trial.set_user_attr("batch", next(batches)),
        )
    for work, rate, goal in (
        ("Proposals in replays of 1,000", 1000 * small_rate, 2),
        ("Proposals in replays of 100,000", 100_000 * large_rate, 10),
        ("… sent as plain JSON lists", 100_000 * listed_rate, None),
    ):
        yield Row(work, rate, "/s", "Optuna's batch", 1000 * theirs, at_least=goal)


def regressions(folder):
    import padasip

    rows, dimension = 10_000, 10
    x, y = inputs.regression_rows(rows, dimension)
    filters = {
        "sign_balance": padasip.filters.FilterNLMS(dimension, w="zeros"),
        "rls": padasip.filters.FilterRLS(dimension, mu=1, w="zeros"),
    }
    config = {"regressions": [{"id": m, "dimension": dimension, "method": m} for m in filters]}
    with Service(folder) as service, Client(service.url) as client:
        run = client.open_run("regressions", config)
        for method, peer in filters.items():
            ours, theirs = rates(
                lambda method=method: run.report(regressions={method: (x, y)}),
                lambda peer=peer: peer.run(y, x),
            )
            work, beside = f"Rows of dimension 10, `{method}`", f"padasip {peer.kind}"
            yield Row(work, rows * ours, "/s", beside, rows * theirs)


def _copy_run(database, name, copies):
    """Fills a database far sooner than HTTP could."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TEMP TABLE copies (copy TEXT)")
        names = [
            (f"{number:x}",) for number in np.random.default_rng(0).integers(2**62, size=copies)
        ]
        connection.executemany("INSERT INTO copies VALUES (?)", names)
        for table in ("runs", "advice", "operators", "chains", "points", "events"):
            key, *others = (row[1] for row in connection.execute(f"PRAGMA table_info({table})"))
            columns = ", ".join(f'"{column}"' for column in others)
            source = f"SELECT copy, {columns} FROM copies, {table} WHERE {key} = ?"
            connection.execute(f"INSERT INTO {table} {source}", [name])


def scaling(folder):
    with (
        Service(folder / "small") as small,
        Service(folder / "large") as large,
        Client(small.url) as client,
        Client(large.url) as crowded,
    ):
        reporter(crowded, "template")()
        _copy_run(large.folder / "gainkeeper.db", "template", 100_000)
        middle = "7f"  # The copies have hexadecimal names.
        base, wide, among_many = rates(
            reporter(client, "narrow"), reporter(client, "wide", 500), reporter(crowded, middle)
        )
    for work, rate in (
        ("a run of 500 operators", wide),
        ("a database of 100,000 runs", among_many),
    ):
        yield Row(f"One report on {work}", 1e3 / rate, "ms", "a small one", 1e3 / base)


def _keep_sending(url, path, request, answered):
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            http.post(path, **request).raise_for_status()
            answered.set()


def interference(folder):
    record = json.dumps(inputs.record(100_000, 5)).encode()
    simulation = {"gains": {"auto": {"kind": "auto"}}, "proposals": 1_000_000}
    loads = {
        "replays of 100,000": (
            "/v1/runs/replayed/replays",
            {"content": record, "headers": {"Content-Type": "application/json"}},
        ),
        "simulations": ("/v1/simulations", {"json": simulation}),
        "checks of a 20 MB XML": (
            "/v1/beast/analyses",
            {"files": {"xml": inputs.beast_xml(100, 200_000)}},
        ),
    }
    spawn = multiprocessing.get_context("spawn")
    with Service(folder) as service, Client(service.url) as client:
        client.put_run("replayed", inputs.config(5))
        report = reporter(client, "live")
        latencies(report)
        for work, (path, request) in loads.items():
            idle, answered = latencies(report, 3), spawn.Event()
            sender = spawn.Process(
                target=_keep_sending, args=(service.url, path, request, answered)
            )
            sender.start()
            try:
                assert answered.wait(60)
                busy = latencies(report, 3)
                assert sender.is_alive()
            finally:
                sender.kill()
                sender.join()
            time.sleep(2)  # The last request is still being worked on.
            yield Row(f"Report p99 during {work}", p99_ms(busy), "ms", "idle", p99_ms(idle))


def footprint(folder):
    def megabytes():
        family = [server := psutil.Process(service.process.pid), *server.children()]
        return sum(process.memory_full_info().pss for process in family) / 1e6

    with Service(folder) as service, Client(service.url) as client:
        client.put_run("first start", inputs.config())
        client.replay("first start", **inputs.record(10, 1))  # Compiles the loops.
        service.kill()
        start = time.perf_counter()
        service.start()
        yield Row("Start to first response", time.perf_counter() - start, "s")
        latencies(reporter(client, "footprint"))
        yield Row("Memory while taking reports", megabytes(), "MB")
        for rows, more in ((1000, "replays of 1,000"), (100_000, "of 100,000, in a worker")):
            for _ in range(20):
                client.replay("footprint", **inputs.record(rows, 1))
            yield Row(f"… and {more}", megabytes(), "MB")


GOALS = {
    goal.__name__: goal
    for goal in (
        footprint,  # Before PyMC loads Numba here, and takes a share of its memory.
        proposals,
        single,
        concurrent,
        replays,
        regressions,
        scaling,
        interference,
    )
}
