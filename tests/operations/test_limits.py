"""`python -m benchmarks.refusals` times the same refusals."""

import socket

from gainkeeper.schemas import limits
from tests.support import oversized
from tests.support.api import places
from tests.support.needs import program


def test_input_past_each_limit_is_refused_within_a_gigabyte_and_changes_nothing(tmp_path):
    program("prlimit")
    with oversized.capped_service(tmp_path) as api:
        for request in oversized.requests():
            request.check(api.send("POST", request.path, request.content()))
        assert api.ok("GET", oversized.RUN)["revision"] == 1


def test_marks_inside_names_do_not_count_as_structure(api):
    name, rows = 'kappa.s:gene "[{:[{\\', limits.JSON_CONTAINERS // 4 + 1
    run = api.create({"operators": [{"id": name}]})
    assert api.replay(run, [(name, True, 0)] * rows)["steps"] == rows


def test_a_body_of_undeclared_length_meets_the_same_limit(api):
    chunks = (b" " * 2**20 for _ in range(17))
    answer = api.http.post(
        "/v1/validate", content=chunks, headers={"Content-Type": "application/json"}
    )
    assert answer.status_code == 413


def test_an_endless_header_is_cut_off(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(limits.HEAD_BYTES + 1, b"x"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_chains_are_limited_but_one_can_be_reopened(api):
    run = api.create({})
    for chain in range(limits.CHAINS):
        api.send("PUT", f"{run}/chains/{chain}").raise_for_status()
    assert places(api.refused(422, "PUT", f"{run}/chains/more")) == {("limit_exceeded", "chain")}
    api.ok("PUT", f"{run}/chains/0")
