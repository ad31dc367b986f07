"""The client counts once, wherever an interrupt lands and whatever a proxy says."""

import copy
import gc
import pickle
import signal
import subprocess
import sys
import time
from itertools import count

import pytest

from gainkeeper import Client, GainkeeperError, RefusedError, UnavailableError
from tests.support.api import new_name
from tests.support.gateway import LOSE_RESPONSE, Gateway
from tests.support.interrupts import ctrl_c_at
from tests.support.service import free_port

CONFIG = {
    "operators": [{"id": "w", "value": 1}],
    "statistics": [{"id": "s", "gain": {"kind": "power", "exponent": 1}}],
}
UNAUTHORIZED = b"""{"title": "", "status": 401, "detail": "", "findings":
    [{"severity": "error", "code": "unauthorized", "path": "", "message": ""}]}"""
FORKING = """
import os, sys
from gainkeeper import Client, GainkeeperError

run = Client(sys.argv[1]).open_run(sys.argv[2], {"operators": [{"id": "w", "value": 1}]})
if os.fork() == 0:
    try:
        run.operators["w"].record(0, True)
    except GainkeeperError as failure:
        print(failure, flush=True)
    os._exit(0)
os.wait()
run.operators["w"].record(0, True)
"""


@pytest.fixture
def gateway(service):
    with Gateway(service) as running:
        yield running


# An interrupted connection is left for the garbage collector to close.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("within", "stride"), [("gainkeeper/client", 1), ("httpcore", 7)])
def test_a_report_repeated_after_ctrl_c_at_any_place_counts_once(service, within, stride):
    with Client(service.url, timeout=5) as client, client.open_run(new_name(), CONFIG) as run:
        for made in count(1):
            run.operators["w"].record(-1, False)
            with ctrl_c_at(stride * (made - 1), within) as ctrl_c:
                run.report(statistics={"s": 1})
            if not ctrl_c.reached:
                break
            run.operators["w"].record(-1, False)
            if ctrl_c.landed:
                run.report(statistics={"s": 1})
        view = client.get_run(run.name)
    assert made > 30
    assert (view.steps, view.statistics["s"].count) == (2 * made - 1, made)
    gc.collect()


@pytest.mark.parametrize("status", [200, 302, 401, 404, 408, 502])
def test_a_strangers_response_to_a_retry_is_an_outage(gateway, status):
    with Client(gateway.url) as client, client.open_run(new_name(), CONFIG) as run:
        gateway.plan += [LOSE_RESPONSE, (status, {}, b'{"hello": 1}')]
        run.operators["w"].record(-1, False)
        assert (client.get_run(run.name).steps, run.calls) == (1, 1)


def test_a_report_stays_in_flight_while_its_token_is_refused(gateway):
    with Client(gateway.url) as client:
        with client.open_run(new_name(), CONFIG) as run:
            gateway.plan += [LOSE_RESPONSE, (401, {}, UNAUTHORIZED)]
            with pytest.raises(RefusedError, match="unauthorized"):
                run.operators["w"].record(-1, False)
            run.operators["w"].record(-1, False)
        assert client.get_run(run.name).steps == 2


def test_a_snapshot_whose_response_is_lost_is_put_once(gateway):
    with Client(gateway.url) as client:
        snapshot, name = client.get_snapshot(client.put_run(new_name(), CONFIG).name), new_name()
        for revision in (None, 1):
            gateway.plan.append(LOSE_RESPONSE)
            put = client.put_snapshot(name, snapshot, expected_revision=revision)
        assert put.revision == 2


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((301, {"Location": "https://lab.example/v1?key=secret"}, b""), "'https://lab.example/v1'"),
        ((200, {}, b'{"status": "green"}'), "HTTP 200 from something other"),
    ],
)
def test_a_wrong_address_is_named_at_once(gateway, response, message):
    gateway.plan.append(response)
    with Client(gateway.url) as client, pytest.raises(RefusedError, match=message):
        client.health()


def test_retries_pause_also_if_told_not_to(gateway):
    gateway.plan += [(503, {"Retry-After": "0"}, b"")] * 100
    with Client(gateway.url, retry_for=0.3) as client, pytest.raises(UnavailableError):
        client.health()
    assert len(gateway.plan) >= 97


def test_a_forked_child_may_not_use_an_open_run(service, client):
    command = [sys.executable, "-c", FORKING, service.url, name := new_name()]
    assert "opened by another process" in subprocess.check_output(command, text=True)
    assert client.get_run(name).steps == 1


def test_a_signal_handler_cannot_wedge_an_open_run(service, client):
    def save(*_):
        service.process.send_signal(signal.SIGCONT)
        with pytest.raises(GainkeeperError, match="set a flag"):
            run.checkpoint()

    with client.open_run(new_name(), CONFIG) as run:
        before = signal.signal(signal.SIGALRM, save)
        service.process.send_signal(signal.SIGSTOP)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        for _ in range(20):
            run.operators["w"].record(-1, False)
        signal.signal(signal.SIGALRM, before)
    assert client.get_run(run.name).steps == 20


def test_sampling_through_an_outage_does_not_wait_for_a_silent_service(service, client):
    with client.open_run(new_name(), CONFIG, sample_through_outage=True) as run:
        service.process.send_signal(signal.SIGSTOP)
        started = time.monotonic()
        try:
            for _ in range(1000):
                run.operators["w"].record(-1, False)
        finally:
            service.process.send_signal(signal.SIGCONT)
        assert time.monotonic() - started < 30  # The client's timeout is 60.
    assert client.get_run(run.name).steps == 1000


def test_a_used_client_can_be_copied_but_an_open_run_cannot(client):
    run = client.open_run(new_name(), CONFIG)
    for duplicate in (copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))):
        with duplicate(client) as copied:
            assert copied.health().status == "ok"
        with pytest.raises(TypeError, match="checkpoint"):
            duplicate(run)


def test_proxies_are_looked_up_before_any_fork(monkeypatch):
    """On macOS the look-up can crash a child."""
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with Client("http://cluster.invalid", retry_for=0) as client:
        monkeypatch.delattr("gainkeeper.client.http.getproxies")
        with pytest.raises(UnavailableError, match="refused"):
            client.health()
