"""The analysis of a schedule, against closed forms, plain recursions and simulation."""

from math import expm1, fsum, log, log1p

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy.special import digamma, expi, poch, zeta

from gainkeeper.gains.sums import total_gain
from gainkeeper.schemas.gains import Gain
from tests.support.api import codes, places
from tests.support.gains import constant, piecewise, power

ROUTE = "/v1/gains/analysis"
LARGEST = 2**53 - 1


def spelt_out(gain, steps):
    k = np.arange(1.0, steps + 1)
    match gain["kind"]:
        case "power":
            uncapped = gain.get("scale", 1) * (k + gain.get("offset", 0)) ** -gain["exponent"]
            return np.minimum(uncapped, gain.get("cap") or np.inf)
        case "logarithmic":
            return 1 / np.log(k + gain.get("offset", 2))
        case "constant":
            return np.full(steps, float(gain["value"]))
        case "values":
            return np.array(gain["values"][:steps])
    parts = [spelt_out(phase["gain"], phase.get("steps", steps)) for phase in gain["phases"]]
    return np.concatenate(parts)[:steps]


def exactly(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=1e-300)


@pytest.fixture
def analyse(api):
    return lambda gain, **more: api.ok("POST", ROUTE, {"gain": gain, **more})


@pytest.mark.parametrize(
    ("gain", "noise", "variance"), [(0.2, 4, 0.4444), (0.5, 4, 1.333), (0.25, 9, 1.286)]
)
def test_a_constant_gain_leaves_its_steady_variance(analyse, gain, noise, variance):
    answer = analyse(constant(gain), noise_variance=noise, steps=10**12)
    assert answer["steady_variance"] == pytest.approx(variance, rel=4e-4)
    assert answer["final_variance"] == exactly(answer["steady_variance"])
    assert codes(answer["findings"]) == ["may_not_settle"]


@pytest.mark.parametrize(
    ("gain", "diverges", "converge", "why"),
    [
        (power(0.5), True, False, "1 ≤ 1"),
        (power(0.500001), True, True, "1.000002 > 1"),
        (power(1), True, True, "2 > 1"),
        (constant(0.1), True, False, "stays at 0.1"),
        ({"kind": "logarithmic"}, True, False, "ln k"),
        ({"kind": "values", "values": [1, 0.5]}, False, True, "ends"),
        (piecewise((10**9, constant(1)), tail=power(0.7)), True, True, "1.4 > 1"),
        (piecewise((10**9, power(0.7)), tail=constant(1e-9)), True, False, "stays"),
    ],
)
def test_the_tail_decides_the_verdict(analyse, gain, diverges, converge, why):
    verdict = analyse(gain)["robbins_monro"]
    assert why in verdict.pop("reason")
    assert verdict == {
        "sum_diverges": diverges,
        "squares_converge": converge,
        "holds": diverges and converge,
    }


def test_an_exponent_just_above_one_is_refused_for_its_finite_sum(api):
    (finding,) = api.refused(422, "POST", ROUTE, {"gain": power(1.000001)})
    assert finding["code"] == "exponent_out_of_range"
    assert "total gain is finite" in finding["message"]


@pytest.mark.parametrize("steps", [1, 7, 2049, 150_000])
@pytest.mark.parametrize(
    "gain",
    [
        power(0.6, offset=1),
        power(1, scale=0.3),
        power(0.51, scale=0.001),
        power(0.602, offset=3000),
        power(1, scale=5, cap=0.0001),
        power(0.7, scale=500, cap=1),
        power(0.8, scale=10, offset=3),
        power(1, scale=2.5),
        constant(2e-5),
        {"kind": "logarithmic"},
        piecewise((5, constant(0)), (300, constant(1)), tail=power(1)),
        piecewise(
            (2, {"kind": "values", "values": [1.5, 0]}),
            (9000, power(1, scale=0.1)),
            tail=power(0.9, scale=0.2),
        ),
    ],
)
def test_figures_match_the_recursion_step_by_step(analyse, gain, steps):
    gains = spelt_out(gain, steps).tolist()
    weight, variance = 1.0, 0.0
    for step in gains:
        weight, variance = (1 - step) * weight, (1 - step) ** 2 * variance + 3 * step**2
    answer = analyse(gain, steps=steps, noise_variance=3)
    assert answer["total_gain"] == exactly(fsum(gains), 1e-12)
    assert answer["final_gain"] == exactly(gains[-1], 1e-14)
    assert answer["final_variance"] == exactly(variance)
    assert answer["start_weight"] == exactly(weight, 1e-8)


@pytest.mark.parametrize("steps", [10**7, 10**12, LARGEST])
def test_figures_match_closed_forms_at_any_length(analyse, steps):
    mean = analyse(power(1), steps=steps)
    assert (mean["final_variance"], mean["start_weight"]) == (exactly(1 / steps), 0)
    assert mean["total_gain"] == exactly(digamma(steps + 1) + np.euler_gamma, 1e-13)

    with_prior = analyse(power(1, offset=50), steps=steps)
    assert with_prior["start_weight"] == exactly(50 / (steps + 50))
    assert with_prior["final_variance"] == exactly(steps / (steps + 50) ** 2)

    timid = analyse(power(1, scale=0.5), steps=steps)
    assert timid["start_weight"] == exactly(poch(steps + 1.0, -0.5) / np.sqrt(np.pi))

    tiny = analyse(constant(1e-12), steps=steps)
    assert tiny["final_variance"] == exactly(-expm1(2 * steps * log1p(-1e-12)) * 0.5e-12)

    slow = analyse(power(0.6), steps=steps)
    assert slow["total_gain"] == exactly(steps**0.4 / 0.4 + zeta(0.6) + steps**-0.6 / 2, 1e-12)


def test_a_slowly_falling_gain_trails_its_steady_variance(analyse):
    gain = 1e12**-0.6
    expected = gain / (2 - gain) * (1 + 0.6 / (2 * gain * 1e12))
    assert analyse(power(0.6), steps=1e12)["final_variance"] == exactly(expected)


def test_a_logarithmic_gain_sums_to_the_logarithmic_integral():
    gain = TypeAdapter(Gain).validate_python({"kind": "logarithmic"})
    expected = expi(log(1e12 + 2.5)) - expi(log(1e6 + 2.5))
    assert total_gain(gain, 10**6, 10**12 - 10**6) == exactly(expected, 1e-12)


@given(
    gain=st.builds(
        power,
        st.floats(0.01, 1),
        scale=st.floats(1e-3, 1e3),
        offset=st.sampled_from([0, 1, 0.5, 3000, 1e15]),
        cap=st.none() | st.floats(1e-3, 1),
    ),
    taken=st.integers(0, 5000),
    count=st.integers(0, 20_000),
)
def test_any_stretch_sums_as_its_terms_do(gain, taken, count):
    schedule = piecewise((1000, gain), tail=gain)
    expected = fsum(spelt_out(schedule, taken + count)[taken:])
    total = total_gain(TypeAdapter(Gain).validate_python(schedule), taken, count)
    assert total == exactly(expected, 1e-12)


@pytest.mark.parametrize(
    "gain", [constant(0.2), power(0.7, offset=20), piecewise((50, constant(1)), tail=power(1))]
)
def test_predictions_agree_with_simulation(analyse, gain):
    random, values = np.random.default_rng(1), np.full(40_000, 100.0)
    for step in spelt_out(gain, 150):
        values += step * (random.normal(0, 2, values.size) - values)
    answer = analyse(gain, steps=150, noise_variance=4)
    assert values.var() == pytest.approx(answer["final_variance"], rel=0.025)
    assert values.mean() == pytest.approx(100 * answer["start_weight"], abs=0.01)


def test_eight_updates_shrink_a_value_only_threefold(analyse):
    reach = analyse(power(1), steps=8, target_acceptance=0.4)["reach"]
    assert 10 ** -reach["log10_down"] == pytest.approx(0.337, abs=5e-4)
    assert reach["log10_up"] == exactly(1.5 * reach["log10_down"])


def test_an_offset_meant_for_a_shorter_run_is_noted(analyse):
    (note,) = analyse(power(0.602, offset=3000), steps=500_000)["findings"]
    assert (note["severity"], note["code"]) == ("info", "unusual_offset")
    assert "0.6%" in note["message"] and "10%" in note["message"]
    (note,) = analyse(power(0.602, offset=3000), steps=100)["findings"]
    assert "3000 is more than the 100 steps" in note["message"]
    assert analyse(power(0.602, offset=50_000), steps=500_000)["findings"] == []
    assert analyse(power(0.602, offset=1), steps=500_000)["findings"] == []


def test_without_steps_only_a_list_has_a_total(analyse):
    endless = analyse(power(0.7))
    assert (endless["total_gain"], endless["reach"], endless["steady_variance"]) == (None, None, 0)
    listed = analyse({"kind": "values", "values": [0.5, 0.25]})
    assert (listed["steps"], listed["total_gain"], listed["steady_variance"]) == (2, 0.75, None)
    assert listed["start_weight"] == exactly(0.375)


def test_steps_past_a_list_are_refused(api):
    body = {"gain": {"kind": "values", "values": [0.5]}, "steps": 2}
    assert places(api.refused(422, "POST", ROUTE, body)) == {("gain_exhausted", "steps")}


@pytest.mark.parametrize("steps", [100, LARGEST])
def test_gains_that_blow_an_average_up_give_a_reach_but_no_variance(analyse, steps):
    answer = analyse(power(0.6, scale=1e12), steps=steps)
    assert (answer["final_variance"], answer["start_weight"]) == (None, None)
    assert answer["reach"]["log10_up"] > 1e12
    assert codes(answer["findings"]) == ["gain_above_one"]


def test_the_most_phases_at_the_greatest_length_are_answered(analyse):
    gain = piecewise(*[(9 * 10**13, power(1))] * 99, tail=power(1))
    assert analyse(gain, steps=9 * 10**15)["final_variance"] == exactly(1 / 9e13)
