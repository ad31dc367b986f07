"""The client's connections, by httpx, directly and through a proxy."""

import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gainkeeper import Client, GainkeeperError, RefusedError, UnavailableError
from tests.support.api import new_name
from tests.support.needs import program
from tests.support.service import Service, free_port

CONFIG = {"operators": [{"id": "x", "value": 1}]}
REPORT = {"operators": {"x": {"proposals": 1, "accepted": 1}}}
XML = b"""<beast version="2.7" namespace="beast.base.inference:beast.base.evolution.operator">
<run spec="MCMC" chainLength="1000"><operator id="x" spec="SubtreeSlide" weight="1"/></run>
</beast>"""
FORKING = """
import os, sys
from gainkeeper import Client

client, names = Client(sys.argv[1], timeout=10, retry_for=0), sys.argv[2:]
for name in names:
    client.put_run(name, {})
for name in names:
    if os.fork() == 0:
        os._exit(any(client.get_run(name).name != name for _ in range(50)))
print([os.wait()[1] for _ in names])
"""


@pytest.fixture(params=["direct", "proxied"])
def connect(request, monkeypatch):
    """Makes a client for a port. A server also answers the requests that are meant for a proxy."""

    def client(port, **options):
        url = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "")
        return Client(url if request.param == "direct" else "http://cluster.invalid", **options)

    return client


@contextmanager
def answering_once(answer, tls=None):
    """The port of a server that reads one line, answers, hangs up, and then stays silent."""

    def serve():
        connection, _ = listener.accept()
        connection = tls.wrap_socket(connection, server_side=True) if tls else connection
        with connection, connection.makefile("rb") as request:
            request.readline()
            connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        pool.submit(serve)
        yield listener.getsockname()[1]


def test_requests_and_files_arrive_also_after_a_restart(connect, tmp_path):
    (xml := tmp_path / "analysis.xml").write_bytes(XML)
    with (
        Service(tmp_path, tokens="secret") as service,
        connect(service.port, token="secret", retry_for=0) as client,
    ):
        client.put_run("é. ?", CONFIG)
        assert client.read_beast(xml).planned_steps == 1000
        service.restart()
        assert client.report("é. ?", REPORT).steps == 1


def test_a_report_without_a_writer_is_not_sent_twice(connect):
    with answering_once(b"") as port, connect(port, timeout=5, retry_for=1) as client:
        with pytest.raises(UnavailableError) as outage:
            client.report("a", REPORT)
        assert "timed out" not in str(outage.value)


def test_a_report_that_never_left_is_tried_again(connect, monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    with connect(free_port(), retry_for=0.3) as client, pytest.raises(UnavailableError):
        client.report("a", REPORT)
    assert pauses[:2] == [0.05, 0.1]


def test_a_silent_service_times_out(connect):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        connect(listener.getsockname()[1], timeout=0.05, retry_for=0) as client,
        pytest.raises(UnavailableError, match="timed out"),
    ):
        client.health()


def test_a_refusal_in_the_middle_of_an_upload_is_read(connect, tmp_path):
    (xml := tmp_path / "large.xml").write_bytes(bytes(2**25))
    with (
        answering_once(b"HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n") as port,
        connect(port, retry_for=0) as client,
        pytest.raises(RefusedError, match="HTTP 413"),
    ):
        client.read_beast(xml)


def test_loopback_is_never_reached_through_a_proxy(service, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with Client(service.url, retry_for=0) as client:
        assert client.health().status == "ok"


def test_a_sign_in_page_is_not_taken_for_an_answer(connect):
    page = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 0\r\n\r\n"
    with (
        answering_once(page) as port,
        connect(port, retry_for=0) as client,
        pytest.raises(RefusedError, match="foreign_answer"),
    ):
        client.health()


def test_a_private_certificate_must_be_named(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)

    def delete():
        with (
            answering_once(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", tls) as port,
            Client(f"https://127.0.0.1:{port}", timeout=5, retry_for=5) as client,
        ):
            client.delete_run("a")

    with pytest.raises(GainkeeperError, match="set SSL_CERT_FILE"):
        delete()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with pytest.raises(UnavailableError, match="HTTP 404"):
        delete()


def test_forked_processes_may_share_a_client(service):
    command = [sys.executable, "-c", FORKING, service.url, *(new_name() for _ in range(3))]
    assert subprocess.check_output(command, text=True).strip() == "[0, 0, 0]"


def test_threads_may_share_a_client(client):
    name = client.put_run(new_name(), CONFIG).name
    with ThreadPoolExecutor(8) as pool:
        steps = pool.map(lambda _: client.report(name, REPORT).steps, range(200))
        assert sorted(steps) == list(range(1, 201))


@pytest.mark.parametrize(
    "settings",
    [{"url": "localhost:8000"}, {"url": "http://me:secret@[x"}, {"token": "secret\nline"}],
)
def test_a_malformed_url_or_token_is_refused_and_not_shown(settings):
    with pytest.raises(GainkeeperError) as refusal:
        Client(**settings)
    assert "secret" not in str(refusal.value)
