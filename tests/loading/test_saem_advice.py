import numpy as np
import pytest

from tests.support.api import codes, places
from tests.support.gains import constant, listed, piecewise, power, saemix
from tests.support.needs import reference_json


def config(gain, planned_steps=None, **more):
    return {"statistics": [{"id": "s", "gain": gain, **more}], "planned_steps": planned_steps}


def advice(api, *settings, **more):
    return api.validate(config(*settings, **more))["findings"]


def refusal(api, *settings, **more):
    return api.refused(422, "POST", "/v1/validate", config(*settings, **more))


def observe(api, run, iteration, observations):
    report = {"s": {"iteration": iteration, "observations": observations}}
    return api.report(run, statistics=report)["statistics"]["s"]


@pytest.mark.parametrize(
    ("gain", "planned_steps"),
    [
        pytest.param(saemix(300, 5), 400, id="saemix"),
        pytest.param(piecewise((200, constant(1)), tail=power(1, offset=1)), 500, id="nlmixr2"),
        pytest.param(piecewise((9000, constant(1)), tail=power(0.8)), 10_000, id="Leaspy"),
        pytest.param(listed(1, 0.6, 0.3), 3, id="a short list"),
    ],
)
def test_standard_schedules_draw_no_finding(api, gain, planned_steps):
    assert advice(api, gain, planned_steps) == []


def test_the_peers_own_gain_vectors_draw_no_finding(api):
    vectors = [c["step_size"] for c in reference_json("peers/saemix_theophylline.json")["cases"]]
    vectors += [case["gain"] for case in reference_json("peers/leaspy_gains.json")["cases"]]
    for vector in vectors:
        assert advice(api, listed(*vector), len(vector)) == []


def test_a_rise_is_pointed_out_with_an_offset_that_removes_it(api):
    (finding,) = advice(api, piecewise((50, constant(0.2)), tail=power(1)), start=0)
    assert (finding["code"], finding["path"]) == ("phase_jump", "statistics[0].gain.phases[1]")
    assert "At iteration 51 the gain jumps from 0.2 to 1" in finding["message"]
    assert finding["message"].endswith("`offset` to 4.")
    assert advice(api, piecewise((50, constant(0.2)), tail=power(1, offset=4)), start=0) == []


def test_a_fall_is_pointed_out_even_across_a_pause(api):
    gain = piecewise((99, constant(1)), (5, constant(0)), tail=power(1, offset=99))
    (finding,) = advice(api, gain)
    assert "At iteration 105 the gain jumps from 1 to 0.01" in finding["message"]


def test_a_jump_outside_the_rest_of_the_run_is_not_mentioned(api):
    gain = piecewise((5, power(1)), tail=power(1))
    assert advice(api, gain, 5) == []
    run = api.create(config(gain))
    observe(api, run, 1, [1] * 6)
    assert "phase_jump" not in codes(api.ok("PUT", run, config(gain), mode="resume")["findings"])


def test_extreme_phases_get_advice_and_no_failure(api):
    gain = piecewise((1, constant(1)), (1, constant(5e-324)), tail=power(1e-6, scale=9, cap=1))
    assert set(codes(advice(api, gain))) == {
        "may_not_settle",
        "phase_jump",
        "no_smoothing",
        "short_exploration",
    }


@pytest.mark.parametrize(
    "gain", [listed(0, 0, *[1] * 8), piecewise((2, constant(0)), tail=constant(1))]
)
def test_saemix_without_smoothing_has_finite_gains_and_a_warning(api, gain):
    assert api.ok("POST", "/v1/gains/values", {"gain": gain, "steps": [10]})["values"] == [1]
    assert "no_smoothing" in codes(advice(api, gain, 10))


def test_saemix_with_a_burn_in_that_outlasts_exploration_is_refused(api):
    assert places(refusal(api, saemix(10, 12))) == {
        ("invalid_value", "statistics[0].gain.phases[1].steps")
    }
    as_saemix_runs_it = piecewise((12, constant(0)), tail=power(1, offset=2))
    assert codes(refusal(api, as_saemix_runs_it)) == ["start_required"]
    (finding,) = advice(api, as_saemix_runs_it, start=0)
    assert finding["code"] == "phase_jump" and "keeps 66.7%" in finding["message"]


def test_saemix_with_negative_smoothing_is_refused(api):
    gain = piecewise((2, constant(0)), (8, constant(1)), (-5, power(1)), tail=power(1))
    assert [f["path"] for f in refusal(api, gain)] == ["statistics[0].gain.phases[2].steps"]
    assert [f["path"] for f in refusal(api, listed(1, -0.25))] == ["statistics[0].gain.values[1]"]


def test_leaspy_with_a_burn_in_longer_than_the_run_is_warned_of(api):
    (finding,) = advice(api, piecewise((450, constant(1)), tail=power(0.8)), 300)
    assert finding["code"] == "no_smoothing"
    assert "iteration 452, but the run ends at 300" in finding["message"]


@pytest.mark.parametrize(("planned_steps", "expected"), [(301, ["no_smoothing"]), (302, [])])
def test_smoothing_starts_with_the_first_gain_below_one(api, planned_steps, expected):
    assert codes(advice(api, saemix(300, 5), planned_steps)) == (expected or ["short_smoothing"])
    assert codes(advice(api, power(1, scale=301, cap=1), planned_steps)) == expected


def test_phases_too_short_to_travel_or_to_average_are_warned_of(api):
    assert advice(api, saemix(25, 5), 65) == []
    exploration, smoothing = advice(api, saemix(24, 5), 49)
    assert exploration["code"] == "short_exploration" and "after 19 " in exploration["message"]
    assert smoothing["code"] == "short_smoothing" and "only 25 " in smoothing["message"]
    assert "20% of the noise" in smoothing["message"]  # The mean of 25 observations.


def test_a_phase_of_no_steps_is_skipped(api):
    gain = piecewise((0, constant(0)), (30, constant(0.2)), (0, constant(1)), tail=power(1))
    values = api.ok("POST", "/v1/gains/values", {"gain": gain, "steps": [1, 30, 31, 32]})["values"]
    assert values == [0.2, 0.2, 1, 0.5]
    assert places(advice(api, gain, start=0)) == {("phase_jump", "statistics[0].gain.phases[3]")}
    assert advice(api, saemix(300, 0), 400) == []
    assert codes(advice(api, saemix(0, 0), 400)) == ["short_exploration"]


def test_a_list_shorter_than_the_run_is_warned_of(api):
    *_, finding = advice(api, piecewise((7, constant(1)), tail=listed(0.5, 0.3)), 10)
    assert finding["code"] == "gains_run_out" and "end at iteration 9" in finding["message"]


def test_an_operators_proposals_are_not_taken_for_iterations(api):
    def findings(**statistic):
        walk = {"operators": [{"id": "walk", "type": "random_walk"}]}
        return codes(api.validate(config(planned_steps=50_000, **statistic) | walk)["findings"])

    assert findings(gain=listed(1, 0.6, 0.3)) == []
    assert findings(gain=power(0.602, offset=40), start=0) == []
    assert findings(gain=listed(1, 0.6, 0.3), planned_iterations=4) == ["gains_run_out"]
    assert findings(gain=saemix(300, 5), planned_iterations=300) == ["no_smoothing"]


def test_a_statistics_own_plan_overrides_the_runs_and_may_change_on_resume(api):
    run = api.create(config(saemix(300, 5), 400))
    shorter = config(saemix(300, 5), 400, planned_iterations=300)
    answer = api.ok("PUT", run, shorter, mode="resume")
    assert codes(answer["findings"]) == ["start_ignored", "no_smoothing"]


def test_averaging_that_would_never_start_is_warned_of(api):
    assert places(advice(api, power(0.6), 100, average_from=101)) == {
        ("no_averaging", "statistics[0].average_from")
    }


def test_the_average_is_the_mean_of_the_values_however_reports_are_cut(api):
    observations = np.random.default_rng(0).normal(size=(40, 2))
    path, value = [], 0
    for k, observation in enumerate(observations, 1):
        path.append(value := value + k**-0.6 * (observation - value))

    answers = []
    for cuts in ([], [9, 10], [3, 25, 39]):
        run, iteration = api.create(config(power(0.6), average_from=10)), 1
        for batch in np.split(observations, cuts):
            answer = observe(api, run, iteration, batch.tolist())
            iteration += len(batch)
            assert ("averaged_value" in answer) == (answer["count"] >= 10)
        answers.append(answer)
    assert answers[0]["averaged_value"] == pytest.approx(np.mean(path[9:], axis=0), rel=1e-12)
    assert answers[0] == answers[1] == answers[2]


def test_averaging_waits_for_the_end_of_burn_in(api):
    run = api.create(config(saemix(4, 2), average_from=1))
    assert "averaged_value" not in observe(api, run, 1, [100])
    assert observe(api, run, 2, [100, 2, 6])["averaged_value"] == 4


def test_averaging_brings_a_slow_gain_down_to_the_variance_of_a_mean(api):
    run = api.create(config(power(0.6), average_from=1))
    answer = observe(api, run, 1, np.random.default_rng(1).normal(size=(300, 300)).tolist())
    assert np.var(answer["averaged_value"]) == pytest.approx(1 / 300, rel=0.3)
    assert np.var(answer["value"]) > 4 / 300


def test_the_average_survives_an_export_and_restarts_when_its_start_is_switched(api):
    run = api.create(config(constant(1), average_from=1))
    observe(api, run, 1, [1, 3])
    api.ok("PUT", f"{run}-copy/snapshot", api.snapshot(run))
    assert observe(api, f"{run}-copy", 3, [8])["averaged_value"] == 4

    later = config(constant(1), average_from=4)
    assert codes(api.refused(409, "PUT", run, later, mode="resume")) == ["setting_changed"]
    api.ok("PUT", run, later, mode="resume", on_change="switch")
    assert observe(api, run, 3, [8, 10, 20])["averaged_value"] == 15
