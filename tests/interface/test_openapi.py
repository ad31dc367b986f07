import json
import math
import subprocess
import sys
from importlib.resources import files

import httpx
import jsonschema_rs
import pytest

from tests.support.api import new_name
from tests.support.browser import assert_accessible, watched_page
from tests.support.gateway import Gateway
from tests.support.needs import program
from tests.support.service import Service

GENERATED_SAMPLER = """
import sys
import generated as g

url, name = sys.argv[1:]
runs = g.RunsApi(g.ApiClient(g.Configuration(host=url, access_token="write")))
gain = {"kind": "power", "exponent": 1}
config = {"operators": [{"id": "walk", "value": 1.0, "target_acceptance": 0.25, "gain": gain}]}
runs.open_run(name, g.RunConfig.from_dict(config))
writer = runs.open_chain(name, "0").writer
counts = {"walk": g.OperatorReport(proposals=1, accepted=1)}
answer = runs.report(name, g.Report(writer=writer, sequence=1, operators=counts))
g.CleanupApi(runs.api_client).delete_run(name)
print(answer.operators["walk"].value)
"""


@pytest.fixture(scope="module")
def document(api):
    return api.ok("GET", "/openapi.json")


def operations(document):
    """In the order of /docs."""
    chapters = [tag["name"] for tag in document["tags"]]
    found = [
        (method, path, operation)
        for path, by_method in document["paths"].items()
        for method, operation in by_method.items()
    ]
    return sorted(found, key=lambda entry: chapters.index(entry[2]["tags"][0]))


def assert_fits(document, schema, value):
    jsonschema_rs.validate(schema | {"components": document["components"]}, value)


def test_every_route_parameter_and_answer_is_described(document):
    names = [operation["operationId"] for _, _, operation in operations(document)]
    assert len(set(names)) == len(names)
    for _, path, operation in operations(document):
        described = [operation, *operation.get("parameters", ()), *operation["responses"].values()]
        assert all(part.get("description") for part in described), path
        assert ("security" in operation) == path.startswith("/v1/")
        for status, response in operation["responses"].items():
            assert (status >= "400") == ("application/problem+json" in response.get("content", ()))


def test_every_model_and_field_is_described(document):
    bare = [
        f"{name}.{field}"
        for name, model in document["components"]["schemas"].items()
        for field, schema in {"": model, **model.get("properties", {})}.items()
        if not schema.get("description") and "$ref" not in schema  # The model's own serves.
    ]
    assert bare == []


def test_every_example_runs_in_order_twice_and_gets_a_documented_response(document, tmp_path):
    """As "Try it out" does, this sends the first example of each parameter."""
    with Service(tmp_path) as fresh, httpx.Client(trust_env=False, timeout=120) as http:
        writer = None
        for method, path, operation in 2 * operations(document):
            given = {"path": {}, "query": {}}
            for p in operation.get("parameters", ()):
                if example := p.get("example") or next(iter(p.get("examples", ())), None):
                    given[p["in"]][p["name"]] = example
            url = fresh.url + path.format(**given["path"])
            for request in example_requests(document, operation):
                if "writer" in request.get("json", ()):
                    request = {"json": request["json"] | {"writer": writer}}
                response = http.request(method, url, params=given["query"], **request)
                assert response.is_success, (method, path, response.text)
                content = operation["responses"][str(response.status_code)].get("content", {})
                assert bool(content) == bool(response.content)
                if "application/json" in content:
                    assert_fits(document, content["application/json"]["schema"], response.json())
                    writer = response.json().get("writer", writer)


def example_requests(document, operation):
    if "requestBody" not in operation:
        yield {}
        return
    ((media_type, body),) = operation["requestBody"]["content"].items()
    assert body["examples"], operation["operationId"]
    for value in (example["value"] for example in body["examples"].values()):
        assert_fits(document, body["schema"], value)
        if media_type == "application/json":
            yield {"json": value}
        else:
            parts = {name: v if isinstance(v, list) else [v] for name, v in value.items()}
            yield {"files": [(name, (None, text)) for name in parts for text in parts[name]]}


def test_docs_work_offline_and_send_the_token(browser, guarded):
    with watched_page(browser, guarded.url) as page:
        page.goto("/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill("write")
        page.get_by_role("button", name="Apply credentials").click()
        page.locator(".close-modal").click()
        assert try_out(page, "open_run") == "201"
        assert try_out(page, "read_beast_analysis") == "200"
        assert try_out(page, "delete_run") == "204"
        assert_accessible(page, themes=["light"])


def test_docs_work_behind_a_path_prefix(browser, service):
    with Gateway(service, "/lab/tuning") as gateway, watched_page(browser, gateway.url) as page:
        page.goto(f"{gateway.url}/docs")
        assert try_out(page, "list_runs") == "200"


def try_out(page, operation):
    route = page.locator(f".opblock[id$='-{operation}']")
    route.locator(".opblock-summary-control").click()
    route.locator(".try-out__btn").click()
    for sample in route.locator(".opblock-section-request-body .renderedMarkdown pre").all():
        file = {"name": "sample", "mimeType": "text/plain", "buffer": sample.inner_text().encode()}
        route.locator("input[type=file]").first.set_input_files(file)
    route.locator(".execute").click()
    return route.locator(".live-responses-table .response .response-col_status").inner_text()


def test_a_generated_client_opens_a_run_and_reports(document, guarded, tmp_path):
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    generator = files("openapi_generator_cli") / "openapi-generator.jar"
    options = ["-g", "python", "-i", "openapi.json", "--package-name", "generated"]
    options += [
        "--global-property",
        "apiDocs=false,modelDocs=false,apiTests=false,modelTests=false",
    ]
    for command in (
        [program("java"), "-XX:TieredStopAtLevel=1", "-jar", generator, "generate", *options],
        [sys.executable, "-c", GENERATED_SAMPLER, guarded.url, new_name()],
    ):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
    # One acceptance at gain 1 moves the logarithm by 1 − 0.25.
    assert float(done.stdout) == pytest.approx(math.exp(0.75))
