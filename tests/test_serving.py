import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gainkeeper import Client
from gainkeeper.errors import SetupError
from gainkeeper.schemas import limits
from gainkeeper.settings import read_settings
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.migrating import migrate
from tests.support.api import Api, codes
from tests.support.service import COMMAND, Service, environment, free_port, wait_until

CONFIG = {"operators": [{"id": "walk", "type": "random_walk", "value": 1}]}
BATCH = {"walk": {"proposals": 3, "accepted": 1}}
REPORT = json.dumps({"operators": BATCH}).encode()


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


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


def is_listening(service):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", service.port)) == 0


def test_sigterm_finishes_requests_in_progress_and_leaves_no_process(tmp_path):
    with Service(tmp_path, databse_url="misspelt") as service, Api(service.url) as api:
        run = api.create(CONFIG)
        api.ok("POST", "/v1/validate", b"{}" + b" " * 100_000)  # Starts a worker.
        children = psutil.Process(service.process.pid).children()
        with unfinished(service, f"{run}/reports", REPORT) as finish:
            wait_for_requests(api, 1)
            service.process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(service))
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
        assert max(child.nice() for child in children) > process.nice()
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


def test_a_taken_port_is_one_plain_line(service, tmp_path):
    command = [COMMAND, "serve", "--port", str(service.port)]
    ended = subprocess.run(
        command, env=environment(data_dir=tmp_path), capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"Error: Port {service.port} is taken.")
    assert ended.stderr.count("\n") == 1


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("GAINKEEPER_WORKERS", "many")
    with pytest.raises(SetupError, match=r"^GAINKEEPER_WORKERS: .*'many'"):
        read_settings()


@contextmanager
def opened(url):
    database = Database(Address.parse(url).url)
    try:
        yield database
    finally:
        database.engine.dispose()


def start_on(url):
    with opened(url) as database:
        migrate(database)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("runs.db", "cannot be read"),
        ("postgresql://user:hidden@127.0.0.1:port/runs", "cannot be read"),
        ("postgresql://user:a@hidden@127.0.0.1/runs", "more than one @"),
        ("mysql://user:hidden@127.0.0.1/runs", "not mysql"),
        ("sqlite://", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("postgres://user:hidden@127.0.0.1:{port}/runs?sslpassword=hidden", "refused.*is running"),
        ("sqlite:///{folder}/notes.txt", "not a database"),
    ],
)
def test_an_unusable_database_is_explained_without_its_password(url, said, tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes. " * 100)
    with pytest.raises(SetupError, match=said) as caught:
        start_on(url.format(port=free_port(), folder=tmp_path))
    assert "hidden" not in str(caught.value)


def test_a_newer_database_is_refused_with_the_remedy(new_database):
    with opened(new_database()) as database:
        migrate(database)
        with database.writing() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(SetupError, match=r"9999, from a newer Gainkeeper.*Upgrade"):
            migrate(database)


def test_another_programs_database_is_left_alone(new_database):
    with opened(new_database()) as database:
        with database.writing() as connection:
            connection.exec_driver_sql("CREATE TABLE runs (id integer)")
        with pytest.raises(SetupError, match="another program's tables"):
            migrate(database)


def test_a_database_that_cannot_hold_every_name_is_refused(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(SetupError, match="encoded in LATIN1"):
        start_on(url.rpartition("/")[0] + "/latin")


MIGRATING_ON_CUE = """
import logging, sys
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.migrating import migrate

logging.basicConfig(level=logging.INFO, stream=sys.stdout)
print(flush=True)
migrate(Database(Address.parse(input()).url))
"""


def test_processes_that_start_together_migrate_once(new_database):
    url, pipes = new_database(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        command = [sys.executable, "-c", MIGRATING_ON_CUE]
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(url, file=process.stdin, flush=True)
        said = "".join(process.stdout.read() for process in processes)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert said.count("Migrated the database") == 1
