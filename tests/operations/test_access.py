import json
import stat

import httpx
import pytest

from gainkeeper import Client
from gainkeeper.api.auth import Right
from gainkeeper.client.errors import RefusedError
from gainkeeper.errors import SetupError
from gainkeeper.server.settings import Settings
from gainkeeper.server.tokens import tokens_for
from tests.support.api import codes, new_name
from tests.support.service import Service, wait_until

WRITE, FILED, READ = "write-3f9a1c", "filed-77be02", "read-c41d55"
CONFIG = {"operators": [{"id": "walk", "type": "random_walk", "value": 1}]}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens").write_text(f"# Saved on Windows\r\n{FILED}\r\n", "utf-8-sig")
    settings = {"tokens": f"other, {WRITE}", "tokens_file": "tokens", "read_tokens": READ}
    with Service(folder, log_level="debug", **settings) as service:
        yield service


@pytest.fixture(scope="module")
def call(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as http:

        def send(token, method, path, **options):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return http.request(method, path, headers=headers, **options)

        yield send


def operations(document):
    for path, methods in document["paths"].items():
        for method in methods:
            yield method.upper(), path


def test_every_route_with_data_needs_a_token(call):
    routes = {*operations(call(None, "GET", "/openapi.json").json()), ("GET", "/metrics")}
    for method, path in routes - {("GET", "/health")}:
        for token in (None, WRITE[:-1], WRITE + "x", WRITE.upper()):
            answer = call(token, method, path)
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
    assert call(None, "GET", "/health").is_success
    assert call(None, "GET", "/docs").is_success


def test_a_read_only_token_may_do_all_that_changes_nothing(call):
    routes = operations(call(None, "GET", "/openapi.json").json())
    forbidden = {
        (method, path) for method, path in routes if call(READ, method, path).status_code == 403
    }
    assert forbidden == {
        ("PUT", "/v1/runs/{name}"),
        ("DELETE", "/v1/runs/{name}"),
        ("PUT", "/v1/runs/{name}/chains/{chain}"),
        ("DELETE", "/v1/runs/{name}/chains/{chain}"),
        ("PUT", "/v1/runs/{name}/snapshot"),
        ("POST", "/v1/runs/{name}/reports"),
        ("POST", "/v1/runs/{name}/replays"),
        ("POST", "/v1/runs/{name}/restarts"),
        ("POST", "/v1/runs/{name}/restore"),
        ("POST", "/v1/runs/{name}/freeze"),
    }


def test_the_client_takes_a_token_as_an_argument_or_from_the_environment(guarded, monkeypatch):
    name = new_name()
    with Client(guarded.url, token=FILED) as writer:
        writer.put_run(name, CONFIG)
    monkeypatch.setenv("GAINKEEPER_TOKEN", READ)
    with Client(guarded.url) as reader:
        with pytest.raises(RefusedError, match="read_only_token"):
            reader.delete_run(name)
        assert reader.get_run(name).operators["walk"].value == 1


def test_no_token_reaches_the_log_or_the_metrics(guarded, call):
    run = f"/v1/runs/{new_name()}"
    call(WRITE, "PUT", run, json=CONFIG)
    writer = call(FILED, "PUT", f"{run}/chains/0").json()["writer"]
    call(WRITE, "DELETE", f"{run}/chains/0", params={"writer": writer})
    call("mistyped-5e01", "GET", run, params={"token": WRITE})
    shown = call(READ, "GET", "/metrics").text + guarded.log.read_text()
    assert run in shown
    assert not [token for token in (WRITE, FILED, READ, writer, "mistyped") if token in shown]


@pytest.mark.parametrize("name", ['kappa.s:gene 1 "é" <b>', 'x\n{"level": "error"}\x1b[2J %s'])
def test_a_name_stays_text_in_the_log(guarded, call, name):
    call(WRITE, "PUT", "/v1/runs/" + "".join(f"%{byte:02X}" for byte in name.encode()), json=CONFIG)
    wait_until(lambda: json.dumps(name)[1:] in guarded.log.read_text())
    assert [
        line["method"] for line in guarded.logged() if line.get("path") == f"/v1/runs/{name}"
    ] == ["PUT"]


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example:8000"}, "foreign_host"),
        ({"Host": "127.0.0.1.rebound.example"}, "foreign_host"),
        ({"Host": "["}, "foreign_host"),
        ({"Origin": "https://page.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, "foreign_origin"),
    ],
)
def test_without_tokens_no_other_web_page_reads_or_changes_a_run(api, headers, code):
    run = api.create(CONFIG)
    for method, path in ("GET", run), ("DELETE", run), ("POST", "/v1/beast/analyses"):
        answer = api.http.request(method, path, headers=headers)
        assert (answer.status_code, codes(answer.json()["findings"])) == (403, [code])
        assert "access-control-allow-origin" not in answer.headers
    assert api.ok("GET", run)["revision"] == 1


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "localhost:9000", "[::1]:8000"])
def test_the_services_own_pages_may_call_it_under_any_loopback_name(api, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert api.http.post("/v1/validate", json=CONFIG, headers=headers).is_success


@pytest.mark.parametrize(("destination", "status"), [("document", 200), ("iframe", 403)])
def test_another_site_may_link_to_a_page_but_not_frame_it(api, destination, status):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
    assert api.http.get("/docs", headers=headers).status_code == status


@pytest.mark.parametrize("name", ["a%2Fsnapshot", "a%2fchains%2f0", "caf%E9"])
def test_a_name_that_decodes_to_something_else_is_refused(api, name):
    assert codes(api.refused(422, "PUT", f"/v1/runs/{name}", CONFIG)) == ["invalid_name"]


def test_beyond_loopback_the_service_keeps_a_private_token_beside_its_data(tmp_path, caplog):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/data/runs.db")
    assert not tokens_for(settings, "127.0.0.1").required
    first, again = tokens_for(settings, "0.0.0.0"), tokens_for(settings, "::")

    (file,) = (tmp_path / "data").iterdir()
    token = file.read_bytes().strip()
    assert first.right_of(token) is again.right_of(token) is Right.WRITE
    assert len(token) >= 32 and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in caplog.text and token.decode() not in caplog.text


def test_read_only_tokens_alone_do_not_leave_writing_open(tmp_path):
    tokens = tokens_for(Settings(data_dir=tmp_path, read_tokens=READ), "127.0.0.1")
    assert tokens.right_of((tmp_path / "token").read_bytes().strip()) is Right.WRITE


@pytest.mark.parametrize("name", ["GAINKEEPER_TOKENS", "GAINKEEPER_TOKENS_FILE"])
def test_an_empty_variable_does_not_leave_the_service_open(name, monkeypatch, tmp_path):
    monkeypatch.setenv(name, "")
    with pytest.raises(SetupError, match=f"{name} is set but empty"):
        tokens_for(Settings(), "127.0.0.1")
    assert tokens_for(Settings(data_dir=tmp_path), "0.0.0.0").required


def test_the_clients_variable_is_not_mistaken_for_the_services(monkeypatch, caplog):
    monkeypatch.setenv("GAINKEEPER_TOKEN", WRITE)
    assert not tokens_for(Settings(), "127.0.0.1").required
    assert "set GAINKEEPER_TOKENS" in caplog.text and WRITE not in caplog.text


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "one token or more"),
        (b"# none yet\n", "one token or more"),
        (b"secret word", "without spaces"),
        ("secret".encode("utf-16"), "not UTF-8"),
        (READ.encode(), "both"),
        (None, "No such file"),
    ],
)
def test_a_bad_tokens_file_stops_the_start_and_is_not_quoted(tmp_path, content, said):
    file = tmp_path / "tokens"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(SetupError, match=said) as caught:
        tokens_for(Settings(tokens_file=file, read_tokens=READ), "127.0.0.1")
    assert "secret" not in str(caught.value).replace(str(file), "")
