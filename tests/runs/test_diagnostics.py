import re
from math import inf, log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.diagnostic_cases import DESIGN, HELD_OUT
from benchmarks.diagnostics import BAR, CORRELATIONS, mistakes
from tests.support.api import Api, codes, places
from tests.support.gains import after_exploring, constant, listed, power
from tests.support.histories import Recording, best_step, noise, smooth, streaky, tune


def walk(**more):
    return {"operators": [{"id": "walk", "value": 1, "target_acceptance": 0.4, **more}]}


def feed(api, run, accepted, reports=8, **more):
    for _ in range(reports):
        api.report(run, operators={"walk": {"proposals": 100, "accepted": accepted, **more}})


def findings(api, run):
    return api.ok("GET", f"{run}/diagnostics")["findings"]


def message(found, code):
    (only,) = (finding.message for finding in found.findings() if finding.code == code)
    return only


@pytest.mark.parametrize("cases", [DESIGN, HELD_OUT], ids=["design", "held out"])
@pytest.mark.parametrize(("part", "kind"), DESIGN)
def test_seeded_runs_meet_the_bars(cases, part, kind):
    runs = 20 if part == "statistic" else 10
    wrong = [mistakes(cases[part, kind], kind, correlation, runs) for correlation in CORRELATIONS]
    assert np.mean([counts.total() / runs for counts in wrong]) <= BAR, wrong


def test_a_stream_at_three_percent_is_off_a_target_of_forty(api):
    run = api.create(walk(gain=power(1)))
    feed(api, run, accepted=3)
    found = findings(api, run)[0]
    assert (found["severity"], found["code"]) == ("warning", "off_target")
    assert "401 to 800, 3.0% were accepted, against a target of 40.0%" in found["message"]
    assert "Possible causes" in found["message"]


@pytest.mark.parametrize("gain", [power(0.6), {"kind": "auto"}, {"kind": "dual_averaging"}])
def test_every_kind_of_gain_is_judged(api, gain):
    healthy, low = api.create(walk(gain=gain)), api.create(walk(gain=gain))
    feed(api, healthy, accepted=40)
    feed(api, low, accepted=3)
    assert findings(api, healthy) == []
    assert ("off_target", "operators.walk") in places(findings(api, low))


def test_a_few_rejections_are_no_evidence(api):
    run = api.create(walk())
    assert findings(api, run) == []
    api.replay(run, [("walk", False, -inf)] * 10)
    assert findings(api, run) == []


def test_an_operator_with_enough_planned_steps_left_is_not_stuck(api):
    short, long = api.create(walk()), api.create(walk() | {"planned_steps": 10**9})
    for run in (short, long):
        feed(api, run, accepted=3)
    assert "stuck" in codes(findings(api, short))
    assert "stuck" not in codes(findings(api, long))


def test_the_stuck_finding_gives_the_travel_that_is_left():
    found = tune(
        lambda _value, _first, count: {"proposals": count, "accepted": count}, 10**4, value=1
    )
    assert f"only {2**0.766:.3g}-fold" in message(found, "stuck")


def test_an_operator_that_has_just_arrived_is_quiet():
    sampler = streaky(np.random.default_rng(0), 4_000, 0)
    assert not tune(sampler, 4_000, value=best_step(0.234) * 1e5, gain_exponent=0.6).findings()


def test_a_held_operator_is_at_its_bound_and_stuck(api):
    run = api.create(walk(lower=0.9))
    feed(api, run, accepted=3)
    assert codes(findings(api, run)) == ["at_bound", "off_target", "stuck"]


def test_the_delay_is_not_held_against_an_operator(api):
    run = api.create(walk() | {"schedule": {"auto_optimize_delay": 800}})
    feed(api, run, accepted=3, reports=7)
    assert findings(api, run) == []
    feed(api, run, accepted=3, reports=1)
    feed(api, run, accepted=40, reports=2)
    assert findings(api, run) == []


def test_an_untuned_operator_gets_a_note_and_a_counted_one_nothing(api):
    untuned, counted = api.create(walk(optimize=False)), api.create(walk(value=None))
    for run in (untuned, counted):
        feed(api, run, accepted=3)
    assert [(f["severity"], f["code"]) for f in findings(api, untuned)] == [("info", "off_target")]
    assert findings(api, counted) == []


def test_acceptance_that_collapses_after_a_freeze_is_off_target(api):
    run = api.create(walk(gain={"kind": "dual_averaging"}))
    feed(api, run, accepted=40)
    api.ok("POST", f"{run}/freeze", {})
    feed(api, run, accepted=3)
    (found,) = findings(api, run)
    assert found["severity"] == "warning" and "not being tuned" in found["message"]


@pytest.mark.parametrize(
    ("config", "severity"),
    [
        (walk() | {"schedule": {"tune_until": 100}}, "warning"),
        (walk(gain=listed(0.1, 0.1)), "warning"),
        (walk(tune_until=100) | {"schedule": {"auto_optimize": False}}, "info"),
    ],
)
def test_off_target_is_a_warning_however_tuning_ended(api, config, severity):
    run = api.create(config)
    feed(api, run, accepted=3)
    assert [(f["severity"], f["code"]) for f in findings(api, run)] == [(severity, "off_target")]


def test_nuts_which_always_accepts_is_judged_by_its_statistic(api):
    run = api.create(walk(gain={"kind": "dual_averaging"}, target_acceptance=0.8))
    api.replay(run, [("walk", True, log(0.8))] * 500)
    assert findings(api, run) == []


def test_a_switch_starts_the_evidence_afresh(api):
    run = api.create(walk())
    feed(api, run, accepted=3)
    api.ok("PUT", run, walk(gain_exponent=0.6), mode="resume", on_change="switch")
    feed(api, run, accepted=40, reports=1)
    assert findings(api, run) == []


def test_a_snapshot_from_another_run_is_not_mixed_with_the_old_trace(api):
    statistics = {"statistics": [{"id": "s", "gain": power(1)}]}
    run = api.create(walk(scale="identity", value=-5) | statistics)
    other = api.create(walk() | statistics)
    for path, reports, observation in ((run, 8, 1), (other, 9, [1, 2])):
        feed(api, path, accepted=40, reports=reports)
        observations = [observation] * 10 * reports
        api.report(path, statistics={"s": {"iteration": 1, "observations": observations}})
    revision = api.ok("GET", run)["revision"]
    api.ok("PUT", f"{run}/snapshot", api.snapshot(other), expected_revision=revision)
    assert findings(api, run) == []


def test_a_lagging_statistic_names_the_element_and_the_gap(api):
    statistic = {"id": "s", "gain": power(1, scale=0.01), "start": [[0, 0], [50, 0]]}
    run = api.create({"statistics": [statistic]})
    observations = noise(np.random.default_rng(0), (1000, 2, 2)).tolist()
    value = api.report(run, statistics={"s": {"iteration": 1, "observations": observations}})
    found = findings(api, run)
    assert codes(found) == ["still_drifting", "off_target", "stuck"]
    gap = re.search(r"lie (\S+) below element \[1\]\[0\]", found[2]["message"])[1]
    assert float(gap) == pytest.approx(value["statistics"]["s"]["value"][1][0], rel=0.01)
    assert f"close only {1 - 2**-0.01:.1%}" in found[2]["message"]


def test_exploration_may_move_and_be_noisy():
    observations = np.arange(250) + 30 * noise(np.random.default_rng(0), 250)
    assert not smooth(observations, gain=after_exploring(300, power(1))).findings()


@pytest.mark.parametrize("gain", [power(1), power(0.7), constant(1)])
def test_a_constant_of_the_data_is_quiet(gain):
    assert not smooth(np.full(1000, 0.1), gain=gain).findings()


def test_a_constant_gain_is_quiet_under_averaging():
    observations = noise(np.random.default_rng(0), 1000)
    assert smooth(observations, gain=constant(0.3), start=0).warnings() == {"oscillating"}
    assert not smooth(observations, gain=constant(0.3), start=0, average_from=100).findings()


def test_swings_that_grow_under_a_shrinking_gain_are_oscillation():
    observations = noise(np.random.default_rng(0), 2000) * np.geomspace(1, 1e3, 2000)
    assert smooth(observations, gain=power(0.6)).warnings() == {"oscillating"}


def test_a_regression_is_judged_by_its_residuals(api):
    run = api.create({"regressions": [{"id": "r", "dimension": 1, "method": "rls"}]})
    y = noise(np.random.default_rng(0), 3000, 0.9).tolist()
    api.report(run, regressions={"r": {"x": [[1]] * len(y), "y": y}})
    assert ("residuals_autocorrelated", "regressions.r") in places(findings(api, run))


GAINS = st.sampled_from(
    [
        power(1),
        power(0.6, scale=1e-12, offset=1e15),
        constant(5e-324),
        constant(1),
        after_exploring(45, power(1)),
    ]
)


@given(
    GAINS, st.sampled_from([1e-320, 1e-160, 1, 1e160, 1e307]), st.floats(-1, 1), st.integers(1, 400)
)
def test_statistics_of_any_size_give_finite_findings(gain, size, slope, count):
    observations = size * (
        noise(np.random.default_rng(0), count) + slope * np.linspace(0, 9, count)
    )
    for finding in smooth(observations, gain=gain, start=size).findings():
        assert " nan" not in finding.message and " inf" not in finding.message


@given(
    GAINS | st.sampled_from([power(0.1, scale=1e12), {"kind": "auto"}, {"kind": "dual_averaging"}]),
    st.sampled_from([("log", 1e-290), ("logit", 0.5), ("identity", 1e-300), ("identity", -1e290)]),
    st.sampled_from([1e-300, 0.3, 1 - 1e-16]),
    st.lists(
        st.tuples(st.sampled_from([1, 99, 10**14]), st.floats(0, 1)), min_size=12, max_size=30
    ),
)
def test_operators_at_any_extreme_give_finite_findings(gain, start, target, reports):
    scale, value = start
    recording = Recording(walk(gain=gain, scale=scale, value=value, target_acceptance=target))
    for count, share in reports:
        recording.report(operators={"walk": {"proposals": count, "accepted": int(count * share)}})
        for finding in recording.findings():
            assert " nan" not in finding.message and " inf" not in finding.message


def test_stored_history_gives_the_findings_of_the_whole_trace(restartable):
    config = walk() | {"schedule": {"auto_optimize_delay": 200}}
    recording, report = Recording(config), {"walk": {"proposals": 100, "accepted": 3}}
    with Api(restartable.url) as api:
        run = api.create(config)
        feed(api, run, accepted=3, reports=30)
        found = findings(api, run)
    for _ in range(30):
        recording.report(operators=report)
    assert codes(found) == ["off_target", "stuck", "still_drifting"]
    assert codes(found) == [finding.code for finding in recording.findings()]
