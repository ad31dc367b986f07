"""The client's connections."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gainkeeper import Client, RefusedError, UnavailableError
from tests.support.api import new_name
from tests.support.service import Service

CONFIG = {"operators": [{"id": "x", "value": 1}]}
REPORT = {"operators": {"x": {"proposals": 1, "accepted": 1}}}
REFUSAL = b"HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n"


@contextmanager
def answering_once(answer):
    """A server that reads a request's first line, which it yields, answers and hangs up."""

    def serve():
        with listener.accept()[0] as connection, connection.makefile("rb") as request:
            line = request.readline()
            connection.sendall(answer)
        return line

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", pool.submit(serve)


def test_a_connection_that_a_restart_closed_is_replaced_before_use(tmp_path):
    with Service(tmp_path) as service, Client(service.url, retry_for=0) as client:
        client.put_run("a", CONFIG)
        service.restart()
        assert client.report("a", REPORT).steps == 1


def test_threads_may_share_a_client(client):
    name = client.put_run(new_name(), CONFIG).name
    with ThreadPoolExecutor(8) as pool:
        steps = pool.map(lambda _: client.report(name, REPORT).steps, range(200))
        assert sorted(steps) == list(range(1, 201))


def test_a_report_without_a_writer_is_not_sent_twice():
    with (
        answering_once(b"") as (url, _),
        Client(url, timeout=5) as client,
        pytest.raises(UnavailableError, match=r"ReadError: (?!timed out)"),
    ):
        client.report("a", REPORT)


def test_a_silent_service_times_out():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with (
            Client(url, timeout=0.05, retry_for=0) as client,
            pytest.raises(UnavailableError, match="timed out"),
        ):
            client.health()


def test_a_refusal_in_the_middle_of_an_upload_is_read(tmp_path):
    (xml := tmp_path / "large.xml").write_bytes(bytes(2**25))
    with (
        answering_once(REFUSAL) as (url, _),
        Client(url, retry_for=0) as client,
        pytest.raises(RefusedError, match="HTTP 413"),
    ):
        client.read_beast(xml)


def test_a_proxy_serves_other_hosts_but_never_loopback(service, monkeypatch):
    with answering_once(REFUSAL) as (proxy, first_line):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        with Client(service.url, retry_for=0) as client:
            assert client.health()
        with Client("http://cluster.invalid", retry_for=0) as client, pytest.raises(RefusedError):
            client.health()
    assert first_line.result().startswith(b"GET http://cluster.invalid/health")
