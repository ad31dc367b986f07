import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil

from gainkeeper import Client
from gainkeeper.schemas import limits
from tests.support.api import Api, codes
from tests.support.service import Service, is_listening, metric, wait_until

CONFIG = {"operators": [{"id": "walk", "type": "random_walk", "value": 1}]}
BATCH = {"walk": {"proposals": 3, "accepted": 1}}
REPORT = json.dumps({"operators": BATCH}).encode()


@contextmanager
def unfinished(service, path, body):
    """A request that lacks its last byte. Gives a function that sends it and reads the status."""
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:-1])

        def finish():
            connection.sendall(body[-1:])
            return int(connection.recv(65536).split()[1])

        yield finish


def wait_for_requests(api, count):
    wait_until(lambda: metric(api, "gainkeeper_requests_in_progress") == count)


def test_sigterm_finishes_requests_in_progress_and_leaves_no_process(tmp_path):
    with Service(tmp_path, databse_url="misspelt") as service, Api(service.url) as api:
        run = api.create(CONFIG)
        api.ok("POST", "/v1/validate", b"{}" + b" " * 100_000)  # Starts a worker.
        children = psutil.Process(service.process.pid).children()
        with unfinished(service, f"{run}/reports", REPORT) as finish:
            wait_for_requests(api, 1)
            service.process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(service.port))
            assert finish() == 200
        assert service.process.wait(30) == 0

    wait_until(lambda: not any(map(is_alive, children)))
    assert not (tmp_path / "gainkeeper.db-wal").exists()
    assert [line["message"] for line in service.logged()] == [
        "GAINKEEPER_DATABSE_URL is not a setting, and is ignored. Check its spelling.",
        "Migrated the database",
        f"Serving at {service.url}",
        "Request",
        "Stopped",
    ]


def test_a_request_that_outlasts_the_drain_is_told_to_retry(tmp_path):
    simulation = {"gains": {"auto": {"kind": "auto"}}, "proposals": 10**7, "repeats": 2}
    with (
        Service(tmp_path, drain_seconds="0") as service,
        Api(service.url) as api,
        ThreadPoolExecutor(1) as thread,
    ):
        refused = thread.submit(api.refused, 503, "POST", "/v1/simulations", simulation)
        wait_until(lambda: metric(api, "gainkeeper_worker_jobs"))
        service.process.send_signal(signal.SIGTERM)
        assert codes(refused.result()) == ["stopping"]
        assert service.process.wait(30) == 0
    assert service.logged()[-1]["message"] == "Stopped"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_overload_is_a_503_that_the_client_waits_out_and_workers_end_with_a_kill(tmp_path):
    with Service(tmp_path, max_requests=1) as service, Api(service.url) as api:
        run = api.create(CONFIG)
        with unfinished(service, f"{run}/reports", REPORT) as finish, Client(service.url) as client:
            wait_for_requests(api, 1)
            refused = api.send("GET", run)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert api.http.get("/health").is_success

            started = time.monotonic()
            with ThreadPoolExecutor(1) as thread:
                waiting = thread.submit(client.get_run, run.rpartition("/")[2])
                wait_until(lambda: metric(api, "gainkeeper_refusals_total", code="overloaded") > 1)
                assert finish() == 200
                assert waiting.result().steps == 3
            assert time.monotonic() - started >= 1

        api.ok("POST", "/v1/validate", b"{}" + b" " * 100_000)
        process = psutil.Process(service.process.pid)
        children = process.children()
        assert max(child.nice() for child in children) == min(19, process.nice() + 10)
    wait_until(lambda: not any(map(is_alive, children)))


def test_large_bodies_share_a_budget_that_small_reports_are_outside_of(service, api):
    run, largest = api.create(CONFIG), b"{}".rjust(limits.BODY_BYTES)
    with ExitStack() as uploads:
        for _ in range(limits.HELD_BODY_BYTES // limits.BODY_BYTES):
            uploads.enter_context(unfinished(service, "/v1/validate", largest))
        wait_for_requests(api, limits.HELD_BODY_BYTES // limits.BODY_BYTES)
        time.sleep(0.3)
        assert codes(api.refused(503, "POST", "/v1/validate", largest)) == ["overloaded"]
        assert api.report(run, operators=BATCH)["steps"] == 3
    wait_for_requests(api, 0)
    api.ok("POST", "/v1/validate", largest)


def test_metrics_count_by_route_and_never_by_name(api):
    labels = {"method": "POST", "route": "/v1/runs/{name}/reports", "status": "200"}
    run, before = api.create(CONFIG), metric(api, "gainkeeper_request_seconds_count", **labels)
    for _ in range(3):
        api.report(run, operators=BATCH)
    api.refused(404, "GET", f"{run}/nowhere")
    assert metric(api, "gainkeeper_request_seconds_count", **labels) == before + 3
    assert metric(api, "gainkeeper_refusals_total", code="no_such_route") >= 1
    assert run.rpartition("/")[2] not in api.http.get("/metrics").text
