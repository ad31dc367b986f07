"""What validation says of how far each operator can travel."""

from math import exp, log10

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.api import codes, places

HARMONIC = {"kind": "power", "exponent": 1}
ANOLIS_TAXA = 29
# The first table of beast3 pull request 218: tree height, start, and whether the slide stuck.
SLIDES = [
    (0.19, 1.0, True),
    (0.19, 0.01, False),
    (1900, 1.0, False),
    (1900, 0.01, True),
    (1.9e6, 1.0, True),
    (1.9e6, 0.01, True),
]


def walk(steps, schedule=None, others=(), **settings):
    operator = {"id": "op", "type": "random_walk", **settings}
    return {"operators": [operator, *others], "schedule": schedule or {}, "planned_steps": steps}


def slide(exponent, **settings):
    """A fifth of the weight in 3,000,000 steps, after BEAST's delay."""
    schedule = {"gain_exponent": exponent, "auto_optimize_delay": 10_000}
    rest = {"id": "rest", "type": "BactrianScaleOperator", "weight": 4}
    return walk(3_000_000, schedule, [rest], type="BactrianSubtreeSlide", **settings)


def reach(answer):
    return answer["operators"]["op"].get("reach")


def test_the_classic_gain_reaches_8000_fold_up_and_50_fold_down(api):
    answer = api.validate(slide(1))
    assert 10 ** reach(answer)["log10_up"] == pytest.approx(8000, rel=0.05)
    assert 10 ** reach(answer)["log10_down"] == pytest.approx(50, rel=0.05)
    assert places(answer["findings"]) == {("short_reach", "operators[0]")}


@pytest.mark.parametrize(("height", "start", "stuck"), SLIDES)
def test_validation_alone_tells_which_slides_stick(api, height, start, stuck):
    tree = {"value": start, "tree_height": height, "taxa": ANOLIS_TAXA}
    assert codes(api.validate(slide(1, **tree))["findings"]) == ["short_reach"] * stuck
    assert api.validate(slide(0.6, **tree))["findings"] == []


def test_eight_updates_are_short_of_a_hundredfold_shrink(api):
    config = walk(8, gain=HARMONIC, target_acceptance=0.4, plausible_range=[0.01, 1])
    answer = api.validate(config)
    assert reach(answer)["lowest"] == pytest.approx(0.337, abs=5e-4)
    (finding,) = answer["findings"]
    assert finding["code"] == "short_reach" and "0.337×" in finding["message"]


@pytest.mark.parametrize(("scale", "start"), [("log", 2.0), ("logit", 0.75), ("identity", -1.0)])
def test_the_ends_are_where_a_run_of_one_outcome_arrives(api, scale, start):
    settings = {"type": None, "value": start, "scale": scale, "gain_exponent": 0.9}
    config = walk(300, {"auto_optimize_delay": 100}, **settings)
    ends = []
    for accepted, log_alpha in ((True, 0), (False, "-Infinity")):
        answer = api.replay(api.create(config), [("op", accepted, log_alpha)] * 300)
        ends.append(answer["operators"]["op"]["value"])
    predicted = reach(api.validate(config))
    assert [predicted["lowest"], predicted["highest"]] == pytest.approx(sorted(ends), rel=1e-11)
    assert (predicted["log10_up"] is None) == (scale == "identity")

    for nudge, expected in ((-1e-3, []), (1e-3, ["short_reach"])):
        config["operators"][0]["plausible_range"] = [min(ends) - nudge, max(ends) - 1e-3]
        assert codes(api.validate(config)["findings"]) == expected


@pytest.mark.parametrize(
    ("schedule", "settings", "proposals"),
    [
        ({}, {}, 2500),
        ({"auto_optimize_delay": 1000}, {}, 2000),
        ({"auto_optimize_delay": 1000, "tune_until": 6000}, {}, 1000),
        ({"auto_optimize_delay": 1000}, {"tune_until": 700}, 200),
    ],
)
def test_weights_the_delay_and_the_end_of_tuning_set_the_proposals(
    api, schedule, settings, proposals
):
    others = [{"id": "tuned", "type": "mala"}, {"id": "counted", "weight": 2}]
    answer = api.validate(walk(10_000, schedule, others, gain=HARMONIC, **settings))
    total = sum(1 / k for k in range(1, proposals + 1))
    assert reach(answer)["tuned_proposals"] == proposals
    assert reach(answer)["log10_down"] == pytest.approx(log10(exp(0.234 * total)))
    assert "reach" not in answer["operators"]["counted"]


@pytest.mark.parametrize(
    ("config", "path"),
    [
        (walk(20, {"auto_optimize_delay": 50}), "schedule.auto_optimize_delay"),
        (walk(None, {"auto_optimize_delay": 50, "tune_until": 20}), "schedule.auto_optimize_delay"),
        (
            walk(400, {"auto_optimize_delay": 50}, [{"id": "counted", "weight": 9}]),
            "schedule.auto_optimize_delay",
        ),
        (walk(1000, {"auto_optimize_delay": 50}, tune_until=20), "operators[0]"),
        (
            walk(1000, {"auto_optimize_delay": 50}, tune_until=20, gain={"kind": "auto"}),
            "operators[0]",
        ),
        (walk(1000, {"tune_until": 0}), "operators[0]"),
        (walk(1000, others=[{"id": "heavy", "weight": 1e4}]), "operators[0]"),
        (walk(2, gain={"kind": "values", "values": [0, 0, 1]}), "operators[0]"),
    ],
)
def test_a_run_in_which_nothing_adapts_is_pointed_out(api, config, path):
    (finding,) = api.validate(config)["findings"]
    assert (finding["code"], finding["path"]) == ("no_adaptation", path)
    assert "no adaptation takes place" in finding["message"]


def test_a_delay_is_long_only_against_a_plan(api):
    delayed = {"auto_optimize_delay": 9_000_000, "gain_exponent": 0.6}
    assert codes(api.validate(walk(10_000_000, delayed))["findings"]) == ["long_delay"]
    unplanned = api.validate(walk(None, delayed))
    assert (unplanned["findings"], reach(unplanned)["tuned_proposals"]) == ([], 1_000_000)


@pytest.mark.parametrize(
    ("operator", "warned"),
    [
        ({"value": 1}, True),
        ({"value": 1, "scale": "identity"}, True),
        ({"value": 1, "gain_exponent": 1}, False),
        ({"value": 1, "optimize": False}, False),
        ({"type": "SubtreeSlide", "gain_exponent": 1}, True),
        ({"type": "SubtreeSlide"}, False),
        ({"type": "BactrianScaleOperator"}, False),
    ],
)
def test_exponent_one_is_doubted_where_nothing_speaks_for_the_start(api, operator, warned):
    findings = api.validate({"operators": [{"id": "op", **operator}]})["findings"]
    assert codes(findings) == ["short_reach"] * warned
    assert all("`gain_exponent` to 0.6" in finding["message"] for finding in findings)


def test_nothing_is_said_of_reach_with_tuning_off(api):
    answer = api.validate(
        walk(20, {"auto_optimize": False, "auto_optimize_delay": 50}, type=None, value=1)
    )
    assert (answer["findings"], reach(answer)) == ([], None)


@pytest.mark.parametrize("gain", [{"kind": "power", "exponent": 0.6}, {"kind": "dual_averaging"}])
@pytest.mark.parametrize(
    "settings", [{"upper": 5, "plausible_range": [1, 50]}, {"plausible_range": [0, 1]}]
)
def test_a_bound_in_the_way_is_blamed_and_not_the_gain(api, gain, settings):
    findings = api.validate(walk(10**6, gain=gain, **settings))["findings"]
    assert places(findings) == {("range_beyond_bounds", "operators[0].plausible_range")}


@pytest.mark.parametrize(
    ("plausible", "expected"), [([0.1, 100], []), ([50, 100], ["short_reach"])]
)
def test_a_resumed_run_is_judged_on_what_is_left(api, plausible, expected):
    config = walk(1000, gain=HARMONIC, target_acceptance=0.5, plausible_range=plausible)
    run = api.create(config)
    api.report(run, operators={"op": {"proposals": 900, "accepted": 450}})
    answer = api.ok("PUT", run, config, mode="resume")
    assert reach(answer)["total_gain"] == pytest.approx(sum(1 / k for k in range(901, 1001)))
    assert codes(answer["findings"]) == ["start_ignored", *expected]


def test_tuning_that_has_ended_draws_no_warning_on_resume(api):
    config = walk(1000, {"tune_until": 100}, type=None, value=1)
    run = api.create(config)
    api.report(run, operators={"op": {"proposals": 100, "accepted": 20}})
    answer = api.ok("PUT", run, config, mode="resume")
    assert (codes(answer["findings"]), reach(answer)["total_gain"]) == (["start_ignored"], 0)


def test_an_offset_is_compared_with_the_plan(api):
    gain = {"kind": "power", "exponent": 0.602, "offset": 3000}
    statistic = {"id": "s", "gain": gain, "start": 0, "planned_iterations": 500_000}
    config = walk(500_000, gain=gain) | {"statistics": [statistic]}
    assert places(api.validate(config)["findings"]) >= {
        ("unusual_offset", "operators[0]"),
        ("unusual_offset", "statistics[0].gain"),
    }


EXTREMES = st.sampled_from([1e-300, 1e-17, 0.5, 1 - 1e-16, 1e300])


@given(
    steps=st.sampled_from([None, 1, 2**53 - 1]),
    delay=st.sampled_from([0, 1, 2**53 - 1]),
    weight=st.sampled_from([0, 5e-324, 1, 1e100]),
    scale=st.sampled_from(["log", "logit", "identity"]),
    value=st.sampled_from([1e-300, 0.5, 1 - 1e-16]),
    ends=st.lists(EXTREMES | st.just(-1e300), min_size=2, max_size=2).map(sorted),
    height=EXTREMES,
    size=st.sampled_from([1e-12, 1e12]),
)
def test_extreme_settings_give_a_finite_reach(
    api, steps, delay, weight, scale, value, ends, height, size
):
    config = walk(
        steps,
        {"auto_optimize_delay": delay, "gain": {"kind": "power", "exponent": 0.6, "scale": size}},
        [{"id": "other", "type": "hmc"}],
        type="SubtreeSlide",
        weight=weight,
        scale=scale,
        value=value,
        plausible_range=ends,
        tree_height=height,
        taxa=10**9,
    )
    span = reach(api.validate(config))
    assert span["lowest"] <= value * (1 + 1e-9) and span["highest"] >= value * (1 - 1e-9)
    assert span["total_gain"] >= 0
