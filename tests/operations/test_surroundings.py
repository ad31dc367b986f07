"""Other callers, proxies, poolers and disks, as a cluster has them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from gainkeeper.errors import SetupError
from gainkeeper.server.settings import Settings, variable
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from tests.support.api import Api, codes, new_run_path
from tests.support.needs import ROOT, need, program
from tests.support.service import Service, free_port, is_listening, metric, wait_until

CONFIG = {"operators": [{"id": "w", "value": 1}]}
BATCH = {"w": {"proposals": 1, "accepted": 0}}
REPORT = json.dumps({"operators": BATCH})
NOBODY = 65534


@contextmanager
def running(command, port, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            process.kill()


@contextmanager
def caddy(folder, *services):
    """Our Caddyfile, on loopback."""
    port, upstreams = free_port(), " ".join(f"127.0.0.1:{service.port}" for service in services)
    text = (
        (ROOT / "deploy/Caddyfile")
        .read_text()
        .replace("admin off", "admin off\ndefault_bind 127.0.0.1")
    )
    (folder / "Caddyfile").write_text(text)
    variables = {"PORT": str(port), "UPSTREAMS": upstreams, "HOME": str(folder)}
    with running([program("caddy"), "run"], port, cwd=folder, env=variables):
        yield f"http://127.0.0.1:{port}"


def curl(*arguments, **options):
    command = [program("curl"), "-sS", "--noproxy", "*", *arguments]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def test_java_and_curl_may_offer_http2_directly_and_behind_caddy(service, api, tmp_path):
    run = api.create(CONFIG)
    with caddy(tmp_path, service) as proxy:
        urls = [f"{base}{run}/reports" for base in (service.url, proxy)]
        java = [program("java"), "-XX:TieredStopAtLevel=1", ROOT / "tests/support/Post.java"]
        assert subprocess.check_output([*java, REPORT, "5", *urls]).split() == [b"200"] * 10
        for url in urls:
            sent = curl("--http2", "-H", "Content-Type: application/json", "-d", REPORT, url, url)
            assert sent.count(b'"revision"') == 2
    assert api.ok("GET", run)["steps"] == 14


def test_an_offer_of_http2_may_arrive_byte_by_byte(service, api):
    head = (
        f"POST {api.create(CONFIG)}/reports HTTP/1.1\r\nHost: localhost\r\nUPGRADE: h2c\r\n"
        f"Connection: Upgrade\r\nContent-Type: application/json\r\nContent-Length: {len(REPORT)}"
    )
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for byte in f"{head}\r\n\r\n{REPORT}".encode():
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


def test_caddy_keeps_a_run_on_one_replica_and_leaves_out_a_frozen_one(service, tmp_path):
    def all_respond():
        try:
            return all(http.get(f"/v1/runs/none-{n}").status_code == 404 for n in range(20))
        except httpx.TimeoutException:
            return False

    with (
        Service(tmp_path) as frozen,
        caddy(tmp_path, service, frozen) as proxy,
        Api(proxy) as api,
        httpx.Client(base_url=proxy, timeout=1, trust_env=False) as http,
    ):
        api.ok("PUT", run := f"{new_run_path()}%20%C3%A9", CONFIG)
        for _ in range(20):  # The other has a database of its own here, without this run.
            api.report(run, operators=BATCH)
        assert codes(api.refused(422, "GET", "/v1/runs/a%0Ab")) == ["invalid_name"]
        frozen.process.send_signal(signal.SIGSTOP)
        wait_until(all_respond, seconds=30)


def test_without_tokens_only_the_services_own_user_gets_in(service, api):
    need(os.geteuid() == 0, "root, to call as another user")
    url = service.url + (run := api.create(CONFIG))
    assert json.loads(curl(url))["steps"] == 0
    for method in ("GET", "DELETE"):
        refusal = json.loads(curl("-X", method, url, user=NOBODY))
        assert (refusal["status"], codes(refusal["findings"])) == (403, ["foreign_user"])
        assert "GAINKEEPER_TOKENS" in refusal["detail"]
    assert json.loads(curl(f"{service.url}/health", user=NOBODY))["status"] == "ok"

    # A socket that is closed before the service looks at it no longer has an owner.
    request = f"DELETE {run} HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n"
    hit_and_run = f"printf '{request}' > /dev/tcp/127.0.0.1/{service.port}"
    service.process.send_signal(signal.SIGSTOP)
    try:
        subprocess.run(["bash", "-c", hit_and_run], user=NOBODY, check=True)
    finally:
        service.process.send_signal(signal.SIGCONT)
    wait_until(lambda: metric(api, "gainkeeper_refusals_total", code="foreign_user") == 3)
    api.ok("GET", run)


@pytest.mark.parametrize("kind", ["nfs4", "lustre", "gpfs", "fuse.sshfs"])
def test_sqlite_on_a_network_disk_is_refused(kind, tmp_path, monkeypatch):
    mounts = {"/": "ext4", tmp_path / "home": kind, tmp_path / "home/local": "xfs"}
    listed = [SimpleNamespace(mountpoint=str(place), fstype=mounts[place]) for place in mounts]
    monkeypatch.setattr("psutil.disk_partitions", lambda **_: listed)
    (tmp_path / "link").symlink_to(tmp_path / "home")
    with pytest.raises(SetupError, match=rf"\({kind}\).*GAINKEEPER_DATA_DIR"):
        Settings(data_dir=tmp_path / "link/data").prepared_database()
    assert not (tmp_path / "home").exists()
    Settings(data_dir=tmp_path / "home/local/data").prepared_database()


def test_sqlite_asks_macos_to_empty_the_drives_cache(tmp_path):
    database = Database(Address.of_file(tmp_path / "a.db").url)
    with database.writing() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
    database.engine.dispose()


def test_replicas_share_a_run_through_pgbouncer_and_under_any_isolation(postgres, tmp_path):
    url, port = postgres.new_database(), free_port()
    name = url.rpartition("/")[2]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            f"ALTER DATABASE {name} SET default_transaction_isolation = 'serializable'"
        )
        connection.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
    pooled = url.replace(f":{postgres.port}/", f":{port}/")
    # The first host is down, as after a failover.
    several = url.replace("@", f"@127.0.0.1:{free_port()},")

    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=gainkeeper\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        bouncer = need(
            shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "PgBouncer"
        )
        with (
            running([bouncer, settings], port, user=NOBODY if os.geteuid() == 0 else None),
            Service(tmp_path / "1", database_url=pooled) as first,
            Service(tmp_path / "2", database_url=several) as second,
            Api(first.url) as one,
            Api(second.url) as other,
            ThreadPoolExecutor(8) as threads,
        ):
            run = one.create(CONFIG)

            def report_and_read(api):
                api.report(run, operators=BATCH)
                api.ok("GET", run)

            list(threads.map(report_and_read, [one, other] * 50))
            assert other.ok("GET", run)["steps"] == 100
            database = Database(Address.parse(pooled).url)
            with database.writing() as connection:
                assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
            database.engine.dispose()


def test_several_hosts_are_shown_without_the_password():
    address = Address.parse("postgresql://me:secret@a,[::1]:5433/runs?sslmode=require")
    assert dict(address.url.query) == {
        "host": "a,::1",
        "port": "5432,5433",
        "target_session_attrs": "read-write",
        "sslmode": "require",
    }
    assert "secret" not in str(address) and "runs" in str(address)


def test_compose_passes_on_every_setting_that_needs_no_file():
    passed = set(
        re.findall(r"(GAINKEEPER_\w+): \$\{\1\b", (ROOT / "docker-compose.yml").read_text())
    )
    assert passed == {
        variable(name) for name in Settings.model_fields if not name.endswith(("_file", "_dir"))
    }
