"""The `auto` gain."""

from itertools import pairwise
from math import exp, log, pi, tan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gainkeeper import Client
from gainkeeper.operators.update import next_gain_of, warnings_of
from gainkeeper.schemas import limits
from gainkeeper.simulation.comparison import initial_state, repeat
from gainkeeper.simulation.samplers import ideal_size
from gainkeeper.simulation.scenario import Scenario, run
from gainkeeper.simulation.targets import TARGETS
from tests.support.api import Api, codes, new_name, new_run_path
from tests.support.tuning import AUTO, GAINS, TUNING, after_report, lease_of, walk_acceptance

IDEAL = 2 / tan(0.44 * pi / 2)
WALK = {"id": "walk", "type": "random_walk", "dimension": 1, "gain": {"kind": "auto"}}


def follow(operator, width, proposals):
    """Report a random walk's exact acceptance on a normal of this width, lease by lease."""
    end = operator.proposals + proposals
    while operator.proposals < end:
        size = min(lease_of(operator), end - operator.proposals)
        operator = after_report(operator, size, walk_acceptance(operator.value / width))
    return operator


def distance(operator, width=1):
    return abs(log(operator.value / (IDEAL * width)))


@pytest.mark.parametrize("start", [1e-6, 1e-3, 1e3, 1e6])
def test_a_bad_start_is_mended_in_twenty_proposals(start):
    assert distance(follow(initial_state(AUTO, start * IDEAL, 0.44), 1, 20)) < log(2)


@pytest.mark.parametrize("width", [1e-3, 1e3])
def test_a_shift_is_followed_in_half_the_time_that_dual_averaging_needs(width):
    settled = follow(initial_state(AUTO, 1.0, 0.44), 1, 10_000)
    assert distance(follow(settled, width, 1280), width) < log(2)


def test_a_width_that_drifts_through_a_burn_in_is_caught_up_with():
    operator = initial_state(AUTO, 1.0, 0.44)
    for width in np.geomspace(1, 1e-4, 200).tolist():
        operator = follow(operator, width, 25)
    assert distance(follow(operator, 1e-4, 20_000), 1e-4) < 0.05


@given(
    st.floats(0.01, 0.99),
    st.lists(st.tuples(st.sampled_from([1, 1, 7, 500, 10**9]), st.floats(0, 1)), max_size=60),
)
def test_the_gain_stays_between_the_two_robbins_monro_sequences(target, reports):
    operator = initial_state(AUTO, 1.0, target)
    for proposals, acceptance in reports:
        operator = after_report(operator, proposals, acceptance)
        n = operator.tuning_proposals + 1
        assert 3 / n <= next_gain_of(operator, TUNING) <= 40 * n**-0.6


def test_a_chain_that_comes_and_goes_keeps_the_wider_value_and_says_so():
    operator = follow(initial_state(AUTO, 1.0, 0.44), 1e-3, 3000)
    operator = follow(operator, 1, 1000)
    assert not list(warnings_of(operator, ("walk",)))
    operator = follow(operator, 1e-3, 1000)
    assert codes(alert.model_dump() for alert in warnings_of(operator, ("walk",))) == ["lingering"]
    assert distance(operator) < 1


def test_a_lasting_shift_is_still_followed_after_lingering():
    operator = initial_state(AUTO, 1.0, 0.44)
    for width, proposals in ((1e-3, 3000), (1, 1000), (1e-3, 20_000)):
        operator = follow(operator, width, proposals)
    assert operator.memory.lingering and distance(operator, 1e-3) < 0.1


def test_a_visit_to_a_heavy_tail_does_not_unsettle_the_value():
    target = TARGETS["heavy_tailed"]
    ideal, scenario = ideal_size(target, target.acceptance, 100_000), Scenario(target, 20_000)
    operator = initial_state(AUTO, 1000 * ideal, target.acceptance)
    traces = [repeat(operator, scenario, ideal, (seed,)).error_trace for seed in range(15)]
    assert np.median([trace.settling_time(0, 20_000) for trace in traces]) < 219  # Stan's rule.


@pytest.mark.parametrize(("width", "trapped"), [(1e-4, True), (0.2, False)])
def test_a_chain_that_a_narrow_region_holds_is_named(restartable, width, trapped):
    client = Client(restartable.url)
    with client.open_run(new_name(), {"operators": [WALK | {"value": 1e6}]}) as live:
        walk, random = live.operators["walk"], np.random.default_rng(0)
        for step in range(20_000):
            chance = walk_acceptance(walk.value / (1 if step < 500 else width))
            walk.record(log(chance), random.random() < chance)
    with client:
        assert ("trapped" in [f.code for f in client.diagnostics(live.name).findings]) == trapped


def test_it_is_the_default_of_our_own_types_alone(api):
    types = ["random_walk", "mala", "hmc", "nuts", "BactrianSubtreeSlide", None]
    config = {"operators": [{"id": str(each), "type": each, "value": 1} for each in types]}
    shown = api.validate(config)["operators"].values()
    assert [each["gain_exponent"] or each["gain"]["kind"] for each in shown] == [
        *["auto"] * 4,
        0.6,
        1,
    ]


def test_a_spike_keeps_its_mass():
    scenario, operator = Scenario(TARGETS["spike"], 100_000), initial_state(AUTO, 1.0, 0.234)
    masses = [
        sum(np.sum(np.abs(m.segment.draws) < 0.004) for m in run(operator, scenario, (seed,)))
        for seed in range(20)
    ]
    assert np.mean(masses) / scenario.proposals == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("label", ["auto", "dual averaging"])
def test_a_replay_has_the_bits_of_single_reports_however_it_is_cut(api, label):
    random, operator = np.random.default_rng(1), initial_state(GAINS[label], 1.0, 0.44)
    log_alpha = np.log(random.random(3000) * np.repeat([0.9, 0.01, 1.0, 1.7, 0.1], 600)).tolist()
    for each in log_alpha:
        operator = after_report(operator, 1, exp(min(each, 0)))

    rows = [("walk", each > -1, each) for each in log_alpha]
    for cuts in ([0, 3000], [0, 1, 700, 3000]):
        path = api.create({"operators": [WALK | {"gain": GAINS[label].model_dump()}]})
        for first, end in pairwise(cuts):
            api.replay(path, rows[first:end])
        stored = api.snapshot(path)["operators"]["walk"]
        assert (stored["value"], stored["memory"]) == (operator.value, operator.memory.model_dump())


def test_the_memory_outlives_a_restart(restartable):
    operator, reports = initial_state(AUTO, 1.0, 0.44), [(1, 0), (100, 0.4), (200, 1), (50, 0)]
    with Api(restartable.url) as api:
        path = api.create({"operators": [WALK]})
    for index, (proposals, acceptance) in enumerate(reports):
        if index == 3:
            restartable.restart()
        report = {"proposals": proposals, "accepted": round(proposals * acceptance)}
        with Api(restartable.url) as api:
            answer = api.report(path, operators={"walk": report})["operators"]["walk"]
        operator = after_report(operator, proposals, acceptance)
        assert answer["value"] == operator.value


def snapshot_with(api, gain, **memory):
    path = api.create({"operators": [WALK | {"gain": {"kind": gain}}]})
    api.report(path, operators={"walk": {"proposals": 1, "accepted": 0}})
    snapshot = api.snapshot(path)
    snapshot["operators"]["walk"]["memory"] |= memory
    return snapshot


@pytest.mark.parametrize(
    ("field", "value"), [("clock", 0), ("streak_error", 1e200), ("reversals", 10**6)]
)
def test_an_impossible_memory_is_refused_by_name(api, field, value):
    snapshot = snapshot_with(api, "auto", **{field: value})
    findings = api.refused(422, "PUT", f"{new_run_path()}/snapshot", snapshot)
    assert [finding["path"] for finding in findings] == [f"operators.walk.memory.{field}"]


@pytest.mark.parametrize(
    ("gain", "memory"),
    [
        ("auto", {"clock": 2.0 * limits.COUNT, "streak_proposals": 2.0 * limits.COUNT}),
        ("auto", {"clock": 0.25, "streak_error": 1, "streak_proposals": 0, "lingering": True}),
        ("auto", {"streak_error": -1, "streak_proposals": 1e9, "direction": 1, "rise_from": 1e300}),
        ("dual_averaging", {"steps": limits.COUNT, "anchor": 1e300, "averaged_position": -1e300}),
    ],
)
def test_an_extreme_memory_goes_on_and_can_be_exported_again(api, gain, memory):
    path = new_run_path()
    api.ok("PUT", f"{path}/snapshot", snapshot_with(api, gain, **memory))
    api.report(path, operators={"walk": {"proposals": 10**6, "accepted": 0}})
    assert api.replay(path, [("walk", True, 0)] * 5)["operators"]["walk"]["value"] > 0
    api.ok("PUT", f"{new_run_path()}/snapshot", api.snapshot(path))
