"""Gains and updates, against worked examples, closed forms and peers."""

import math

import numpy as np
import pytest

from tests.support.api import codes, places
from tests.support.gains import constant, listed, piecewise, power, saemix
from tests.support.needs import reference_json


def gains(api, gain, steps):
    return api.ok("POST", "/v1/gains/values", {"gain": gain, "steps": steps})


def updates(api, gain, observations, **more):
    return api.ok("POST", "/v1/gains/updates", {"gain": gain, "observations": observations} | more)


def test_the_power_law_of_the_saem_tutorial(api):
    answer = gains(api, power(0.7), [1, 2, 5, 10])
    assert answer["values"] == pytest.approx([1, 0.6156, 0.3241, 0.1995], abs=5e-5)
    assert answer["findings"] == []


@pytest.mark.parametrize(
    ("gain", "start", "observations", "path"),
    [
        (power(1), 0, [10, 6, 8], [10, 8, 8]),
        (listed(1, 0.6, 0.3), 0, [10, 6, 8], [10, 7.6, 7.72]),
        (constant(0.4), 0, [10, 6, 8], [4, 4.8, 6.08]),
        (constant(0.25), 2, [8], [3.5]),
    ],
)
def test_the_update_paths_of_the_saem_tutorial(api, gain, start, observations, path):
    assert updates(api, gain, observations, start=start)["path"] == pytest.approx(path, rel=1e-14)


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (power(0.6, scale=3, offset=10), lambda k: 3 / (k + 10) ** 0.6),
        (power(0.66, scale=20, offset=1, cap=0.5), lambda k: min(0.5, 20 * (k + 1) ** -0.66)),
        (constant(0.3), lambda k: 0.3),
        ({"kind": "logarithmic"}, lambda k: 1 / math.log(k + 2)),
        (piecewise((3, constant(1)), tail=power(1)), lambda k: 1 if k <= 3 else 1 / (k - 3)),
    ],
)
def test_each_kind_follows_its_formula(api, gain, expected):
    steps = [1, 2, 3, 4, 5, 1000, 1e5, 2**53 - 1]
    assert gains(api, gain, steps)["values"] == pytest.approx(
        [expected(k) for k in steps], rel=1e-14, abs=0
    )


def test_a_range_of_steps_equals_the_list(api):
    assert gains(api, power(0.8), {"first": 7, "count": 3}) == gains(api, power(0.8), [7, 8, 9])


def test_updates_go_on_from_a_count_and_take_arrays(api):
    observations = np.random.default_rng(1).normal(size=(6, 2, 3))
    start = observations[:4].mean(axis=0).tolist()
    answer = updates(api, power(1), observations[4:].tolist(), start=start, count=4)
    assert answer["gains"] == [1 / 5, 1 / 6]
    np.testing.assert_allclose(answer["path"][-1], observations.mean(axis=0), rtol=1e-12)


@pytest.mark.parametrize(
    ("gain", "settles"),
    [
        (power(0.6), True),
        (power(0.500001), True),
        (piecewise((100, constant(1)), tail=power(0.7)), True),
        (power(0.5), False),
        (constant(0.2), False),
        ({"kind": "logarithmic"}, False),
        (piecewise((100, power(1)), tail=constant(0.01)), False),
    ],
)
def test_the_tail_alone_decides_whether_a_gain_may_not_settle(api, gain, settles):
    assert codes(gains(api, gain, [1])["findings"]) == ([] if settles else ["may_not_settle"])


@pytest.mark.parametrize(
    ("gain", "code", "path"),
    [
        (power(5), "exponent_out_of_range", "gain.exponent"),  # NIMBLE takes it, and freezes.
        (power(1.000001), "exponent_out_of_range", "gain.exponent"),
        (power(0), "exponent_out_of_range", "gain.exponent"),
        (constant(0), "invalid_value", "gain"),
        (constant(1.5), "invalid_value", "gain.value"),
        (listed(1, -1), "invalid_value", "gain.values[1]"),
        ({"kind": "values"}, "missing_field", "gain.values"),
        ({"kind": "dual_averaging"}, "invalid_value", "gain.kind"),
        ({"exponent": 0.6}, "missing_field", "gain.kind"),
        (piecewise((-5, constant(1)), tail=power(1)), "invalid_value", "gain.phases[0].steps"),
        (piecewise((-1, constant(1)), tail=power(1)), "invalid_value", "gain.phases[0].steps"),
        (piecewise((3, listed(1, 1)), tail=power(1)), "invalid_value", "gain.phases[0]"),
        (piecewise((3, constant(1)), tail=constant(0)), "invalid_value", "gain"),
        (listed(1, 0.5), "gain_exhausted", "steps"),
    ],
)
def test_an_impossible_gain_is_refused_at_its_field(api, gain, code, path):
    findings = api.refused(422, "POST", "/v1/gains/values", {"gain": gain, "steps": [3]})
    assert places(findings) == {(code, path)}


def test_an_average_needs_a_start_and_gains_up_to_one(api):
    for gain, start, code in [
        (constant(0.4), None, "start_required"),
        (power(1, scale=2), 0, "gain_above_one"),
    ]:
        request = {"gain": gain, "observations": [1], "start": start}
        assert codes(api.refused(422, "POST", "/v1/gains/updates", request)) == [code]


def test_updates_through_a_burn_in_need_no_start(api):
    assert updates(api, saemix(3, 2), [9, 9, 1, 2, 4])["path"] == [None, None, 1, 2, 3]


@pytest.mark.parametrize(
    ("gain", "cause"),
    [(listed(0, 0), "Every gain is 0"), (listed(0, 0.9999999), "is 0.9999999, not 1")],
)
def test_updates_and_statistics_ask_for_a_start_alike(api, gain, cause):
    for route, body in {
        "/v1/gains/updates": {"gain": gain, "observations": [1]},
        "/v1/validate": {"statistics": [{"id": "s", "gain": gain}]},
    }.items():
        (finding,) = api.refused(422, "POST", route, body)
        assert finding["code"] == "start_required" and cause in finding["message"]


def test_saemix_gains_and_running_statistics(api):
    for case in reference_json("peers/saemix_theophylline.json")["cases"]:
        gain, trace = saemix(case["settings"]["K1"], case["settings"]["burn"]), case["trace"]
        answer = gains(api, gain, {"count": len(case["step_size"])})
        assert answer["values"] == pytest.approx(case["step_size"], rel=1e-12, abs=0)

        run = api.create({"statistics": [{"id": "s", "gain": gain}]})
        burn_in = [[9.0] * 4] * case["settings"]["burn"]
        shown = api.report(run, statistics={"s": {"iteration": 1, "observations": burn_in}})
        assert shown["statistics"]["s"] == {"value": None, "count": len(burn_in), "next_gain": 1}
        columns = (trace[name] for name in ("iteration", "simulated", "running"))
        for iteration, simulated, running in zip(*columns, strict=True):
            report = {"s": {"iteration": iteration, "observations": [simulated]}}
            value = api.report(run, statistics=report)["statistics"]["s"]["value"]
            assert value == pytest.approx(running, rel=1e-12, abs=0)


def test_leaspy_gains(api):
    for case in reference_json("peers/leaspy_gains.json")["cases"]:
        settings = case["settings"]
        tail = power(settings["burn_in_step_power"])
        gain = piecewise((settings["n_burn_in_iter"], constant(1)), tail=tail)
        answer = gains(api, gain, {"count": settings["n_iter"]})
        assert answer["values"] == pytest.approx(case["gain"], rel=1e-12, abs=0)
