"""Bad input gets a 4xx that names the field, and changes nothing."""

import copy
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.api import codes, new_run_path

CONFIG = {
    "schedule": {"auto_optimize_delay": 1},
    "operators": [
        {"id": "x", "value": 0.5, "scale": "logit", "lower": 0.1, "gain_exponent": 0.6},
        {"id": "d", "type": "hmc", "gain": {"kind": "dual_averaging", "gamma": 0.1, "t0": 5}},
    ],
    "statistics": [
        {"id": "s", "gain": {"kind": "power", "exponent": 1, "scale": 1}, "start": [0, 0]}
    ],
    "covariances": [{"id": "c", "dimension": 2, "start": [[1, 0], [0, 1]]}],
    "planned_steps": 1000,
}
REPORT = {
    "operators": {
        key: {"proposals": 2, "accepted": 1, "mean_acceptance": 0.5, "value": 0.5} for key in "xd"
    },
    "statistics": {"s": {"iteration": 1, "observations": [[1, 2]]}},
    "covariances": {"c": {"draws": [[1, 2], [3, 5]]}},
}
REPLAY = {"operator": ["x", "d", "x"], "accepted": [True] * 3, "log_alpha": [0, -1, None]}
ODD_VALUES = [
    *(None, True, "", "x", "\x00", [], {}, [[]], [1, [2]], {"kind": 3}),
    *(0, 1, -1, 0.5, 5e-324, 1e-300, 1e300, 1.7e308, -1.7e308, 2**53 - 1, 2**64, 10**400),
    *(math.nan, math.inf),
]


def operator_report(**fields):
    return {"operators": {"x": {"proposals": 2, "accepted": 1} | fields}}


def observations(*rows):
    return {"statistics": {"s": {"iteration": 1, "observations": list(rows)}}}


@pytest.mark.parametrize(
    ("route", "body", "path", "said"),
    [
        (
            "reports",
            operator_report(mean_acceptance=math.nan),
            "operators.x.mean_acceptance",
            "NaN",
        ),
        ("reports", operator_report(mean_acceptance=1.5), "operators.x.mean_acceptance", "1.5"),
        ("reports", operator_report(accepted=3), "operators.x", "`accepted` is 3"),
        ("reports", operator_report(proposals=True), "operators.x.proposals", "true"),
        ("reports", operator_report(proposals=2.5), "operators.x.proposals", "whole"),
        ("reports", operator_report(proposals=2**53), "operators.x.proposals", str(2**53 - 1)),
        ("reports", operator_report(value=1.0), "operators.x.value", "logit"),
        ("reports", {"operators": {"X": {"proposals": 1, "accepted": 0}}}, "operators.X", "'x'"),
        ("reports", {"sequence": 1}, "", "`writer`"),
        ("reports", observations([1, 2, 3]), "statistics.s.observations", "[2]"),
        ("reports", observations(1, 2), "statistics.s.observations", "list of observations"),
        ("reports", observations([1, 2], [1]), "statistics.s.observations", "same length"),
        ("reports", observations([1, True]), "statistics.s.observations[0][1]", "true"),
        (
            "reports",
            b'{"statistics": {"s": {"iteration": 1, "observations": [[1, 1e999]]}}}',
            "statistics.s.observations[0][1]",
            "finite",
        ),
        ("replays", REPLAY | {"log_alpha": [0, 0, math.nan]}, "log_alpha[2]", "NaN"),
        ("replays", REPLAY | {"operator": ["x", "y", "x"]}, "operator[1]", "'y'"),
        ("replays", REPLAY | {"accepted": [1, 0, 1]}, "accepted[0]", "boolean"),
        ("replays", REPLAY | {"accepted": [True]}, "", "`accepted`"),
        ("reports", b'{"operators": {}', "", "line 1 column 16"),
        ("reports", b'{"operators": {},}', "", "trailing comma"),
        ("reports", b'{"operators": {}, "operators": {}}', "", 'duplicate key "operators"'),
        ("reports", b'{"writer": "\xff"}', "", "byte 12 is not valid UTF-8"),
        ("reports", b"[" * 100_000, "", "recursion"),
        ("reports", b"", "", "empty"),
        ("reports", b"[]", "", "object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_refusal_names_the_field_and_changes_nothing(api, route, body, path, said):
    run = api.create(CONFIG)
    before = api.ok("GET", run)
    response = api.send("POST", f"{run}/{route}", body)
    assert response.status_code in (400, 422)
    (finding,) = response.json()["findings"]
    assert finding["path"] == path
    assert said in finding["message"]
    assert api.ok("GET", run) == before


def test_a_form_post_is_told_which_header_to_send(api):
    response = api.http.post("/v1/validate", data={"a": "b"})
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]


def test_a_refusal_never_echoes_the_body(api):
    replay = {"operator": ["x" * 1000] * 1000, "accepted": ["no" * 500] * 1000, "log_alpha": [0]}
    assert len(api.send("POST", f"{api.create(CONFIG)}/replays", replay).content) < 1000


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_json_as_windows_saves_it_reads_the_same(api, encoding):
    config = {"operators": [{"id": "κ.s:gène 1", "value": 1}]}
    saved = json.dumps(config, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    assert api.validate(saved) == api.validate(config)


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v1/runs/a%2Fb", 422, "invalid_name"),
        ("GET", "/v1/nothing", 404, "no_such_route"),
        ("PATCH", "/v1/runs/a", 405, "method_not_allowed"),
        ("GET", "/v1/runs/a%00b", 422, "invalid_name"),
        ("POST", "/v1/runs/a%00b/reports", 422, "invalid_name"),
        ("GET", "/v1/runs/" + "n" * 201, 422, "invalid_value"),
    ],
)
def test_a_bad_address_gets_a_problem_document(api, method, path, status, code):
    assert codes(api.refused(status, method, path, {})) == [code]


def spoil(document, choices):
    """Put odd values at places in the document that `choices` draws."""
    document = copy.deepcopy(document)
    for _ in range(choices.draw(st.integers(0, 2))):
        container, key = choices.draw(st.sampled_from(list(places_in(document))))
        container[key] = copy.deepcopy(choices.draw(st.sampled_from(ODD_VALUES)))
    return document


def places_in(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places_in(node[key])


@settings(max_examples=150)
@given(st.data())
def test_no_spoilt_request_gives_a_500(api, choices):
    def send(method, path, document=None, **query):
        response = api.send(method, path, document and spoil(document, choices), **query)
        assert response.status_code < 500, response.text
        return response.is_success

    run = new_run_path()
    if not send("PUT", run, CONFIG):
        api.ok("PUT", run, CONFIG)
    send("POST", f"{run}/replays", REPLAY)
    send(
        "PUT",
        f"{run}/snapshot",
        api.snapshot(run),
        expected_revision=api.ok("GET", run)["revision"],
    )
    send("POST", f"{run}/reports", REPORT)
    send("PUT", run, CONFIG, mode="resume", on_change="switch")
    send("GET", f"{run}/history")
    api.ok("PUT", f"{new_run_path()}/snapshot", api.snapshot(run))
