"""Dual averaging, and the ways in which adaptation ends."""

import math
from itertools import count

import pytest

from tests.support.api import Api, codes, new_name, new_run_path, places
from tests.support.needs import reference_json
from tests.support.service import Service


def dual(start=1.0, **settings):
    gain = {"kind": "dual_averaging"}
    return {"operators": [{"id": "x", "type": "hmc", "value": start, "gain": gain} | settings]}


def step(api, run, acceptance):
    report = {"x": {"proposals": 1, "accepted": 0, "mean_acceptance": acceptance}}
    return api.report(run, operators=report)["operators"]["x"]


def after(api, run, acceptances):
    return [step(api, run, acceptance) for acceptance in acceptances][-1]


def pymc_config(case):
    settings = case["settings"]
    gain = {"kind": "dual_averaging"} | {key: settings[key] for key in ("gamma", "kappa", "t0")}
    wide = {"lower": 1e-300, "upper": 1e300}
    return dual(settings["initial_step"], gain=gain, target_acceptance=settings["target"], **wide)


def test_dual_averaging_matches_pymc_across_a_restart(tmp_path):
    cases = reference_json("peers/dual_averaging.json")["cases"]
    with Service(tmp_path) as service, Api(service.url) as api:
        runs = [api.create(pymc_config(case)) for case in cases]
        shown = [
            [step(api, run, acceptance) for acceptance in case["accept_stat"][:50]]
            for run, case in zip(runs, cases, strict=True)
        ]
        service.restart()
        for run, case, error_trace in zip(runs, cases, shown, strict=True):
            error_trace += [step(api, run, acceptance) for acceptance in case["accept_stat"][50:]]
            for ours, theirs in (("value", "step_size"), ("averaged_value", "step_size_avg")):
                expected = pytest.approx(case["pymc"][theirs], rel=1e-12, abs=0)
                assert [state[ours] for state in error_trace] == expected


@pytest.mark.parametrize("has_writer", [False, True])
def test_results_that_used_one_value_are_one_step(api, has_writer):
    split, whole = api.create(dual()), api.create(dual())
    writer, sequence, value = api.ok("PUT", f"{split}/chains/0")["writer"], count(1), 1.0
    for acceptances in ([0.2, 0.5, 0.8], [1, 0.9, 0.5], [0.9, 0.9, 0.6]):
        for acceptance in acceptances:
            report = {"x": {"proposals": 1, "mean_acceptance": acceptance, "value": value}}
            sender = {"writer": writer, "sequence": next(sequence)} if has_writer else {}
            shown = api.report(split, operators=report, **sender)["operators"]["x"]
        expected, value = step(api, whole, sum(acceptances) / 3), shown["value"]
        for field in ("value", "averaged_value"):
            assert shown[field] == pytest.approx(expected[field], rel=1e-9)


@pytest.mark.parametrize(
    ("gain", "frozen", "mean", "accepted", "off"),
    [
        ({"kind": "auto"}, False, 0.8, True, False),
        ({"kind": "power", "exponent": 0.6}, False, 0.8, False, False),
        ({"kind": "dual_averaging"}, True, 0.98, True, True),
        ({"kind": "dual_averaging"}, True, 0.3, True, True),
        ({"kind": "dual_averaging"}, True, 0.8, True, False),
    ],
)
def test_nuts_is_judged_by_its_mean_acceptance(client, gain, frozen, mean, accepted, off):
    with client.open_run(new_name(), dual(gain=gain, tune_until=30 if frozen else None)) as run:
        for draw in range(2000):
            run.operators["x"].record(math.log(0.8 if draw < 30 else mean), accepted)
    assert ("off_target" in [f.code for f in client.diagnostics(run.name).findings]) == off


def test_a_probability_in_place_of_its_logarithm_is_named(client):
    with client.open_run(new_name(), {"operators": [{"id": "x", "type": "random_walk"}]}) as run:
        with pytest.warns(RuntimeWarning, match="not a probability") as seen:  # noqa: PT031
            for _ in range(2000):
                run.operators["x"].record(0.3, False)
        assert [warning.filename for warning in seen] == [__file__]
    assert "impossible_acceptance" in [finding.code for finding in run.findings]


def test_a_type_on_another_scale_is_tuned_or_refused(api):
    walk = {"id": "x", "type": "random_walk", "scale": "identity"}
    for settings in ({}, {"value": 1}, {"gain_exponent": 0.6}):
        run = api.create({"operators": [walk | settings]})
        assert 0 < api.replay(run, [("x", False, -99)] * 2000)["operators"]["x"]["value"] < 1e-3
    for operator in (walk | {"scale": "logit"}, walk | {"type": "BactrianScaleOperator"}):
        findings = api.refused(422, "POST", "/v1/validate", {"operators": [operator]})
        assert places(findings) == {("missing_field", "operators[0].value")}


def test_an_exported_warm_up_goes_on_as_if_unbroken(api):
    case = reference_json("peers/dual_averaging.json")["cases"][0]
    run, imported = api.create(pymc_config(case)), new_run_path()
    after(api, run, case["accept_stat"][:150])
    api.ok("PUT", f"{imported}/snapshot", api.snapshot(run))
    rest = case["accept_stat"][150:]
    assert after(api, imported, rest) == after(api, run, rest)


def test_a_nan_acceptance_is_refused_and_leaves_no_mark(api):
    clean, spoilt = api.create(dual()), api.create(dual())
    step(api, spoilt, 0.9)
    report = {"operators": {"x": {"proposals": 1, "accepted": 0, "mean_acceptance": math.nan}}}
    api.refused(422, "POST", f"{spoilt}/reports", report)
    assert after(api, spoilt, [0.8, 0.8]) == after(api, clean, [0.9, 0.8, 0.8])


def test_a_restart_begins_a_new_warm_up_from_the_averaged_value(api):
    run = api.create(dual())
    averaged = after(api, run, [0.2, 0.9, 0.6])["averaged_value"]
    for restart_from, start in ((None, averaged), (0.03, 0.03)):
        api.ok("POST", f"{run}/restarts", {"operators": {"x": restart_from}})
        restarted, fresh = (after(api, r, [0.7, 0.95]) for r in (run, api.create(dual(start))))
        assert restarted["value"] == fresh["value"]
        assert restarted["averaged_value"] == fresh["averaged_value"]


def test_only_dual_averaging_restarts(api):
    run = api.create({"operators": [{"id": "x", "value": 1}]})
    findings = api.refused(422, "POST", f"{run}/restarts", {"operators": {"x": None}})
    assert places(findings) == {("cannot_restart", "operators.x")}


def test_freezing_without_a_warm_up_keeps_the_start(api):
    """Stan's step silently became 1."""
    assert api.ok("POST", f"{api.create(dual(1e-7))}/freeze", {})["operators"]["x"]["value"] == 1e-7


def test_an_empty_last_window_keeps_the_tuned_value(api):
    run = api.create(dual(1e-7))
    tuned = after(api, run, [0.9, 0.7] * 75)["averaged_value"]
    api.ok("POST", f"{run}/restarts", {"operators": {"x": None}})
    assert api.ok("POST", f"{run}/freeze", {})["operators"]["x"]["value"] == tuned


@pytest.mark.parametrize("ending", ["freeze", "operator", "schedule"])
def test_dual_averaging_ends_on_its_averaged_value(api, ending):
    acceptances = [0.2, 0.9, 0.6]
    averaged = after(api, api.create(dual()), acceptances)["averaged_value"]
    config = dual(tune_until=3 if ending == "operator" else None)
    run = api.create(config | {"schedule": {"tune_until": 3 if ending == "schedule" else None}})
    after(api, run, acceptances)
    if ending == "freeze":
        api.ok("POST", f"{run}/freeze", {"operators": ["x"]})
    shown = after(api, run, [0, 0])
    assert (shown["value"], shown["tuning"], shown["next_gain"]) == (averaged, False, None)
    assert shown["proposals"] == 5


def test_a_freeze_touches_only_what_it_names_and_outlives_a_resume(api):
    config = {"operators": [{"id": key, "type": "mala"} for key in "xy"]}
    run = api.create(config)
    assert codes(api.refused(422, "POST", f"{run}/freeze", {"operators": ["x", "z"]})) == [
        "unknown_operator"
    ]
    api.ok("POST", f"{run}/freeze", {"operators": ["y"]})
    resumed = api.ok("PUT", run, config, mode="resume")
    assert [shown["tuning"] for shown in resumed["operators"].values()] == [True, False]


def test_a_client_stops_tuning_at_the_step_that_the_schedule_names(client):
    operators = [{"id": key, "type": "random_walk"} for key in "xy"]
    config = {"schedule": {"tune_until": 5000}, "operators": operators}
    with client.open_run("tune-until", config) as run:
        x, y = run.operators.values()
        for step in range(6000):
            (x if step % 3 else y).record(-1.5, False)
            if step == 4999:
                last = x.value, y.value
    assert (x.value, y.value) == last
    assert x.progress.tuning_proposals + y.progress.tuning_proposals == 5000


def test_a_new_run_starts_from_anothers_tuned_values(api):
    config = dual() | {"covariances": [{"id": "c", "dimension": 1, "form": "diagonal"}]}
    pilot = api.create(config)
    averaged = after(api, pilot, [0.2, 0.9, 0.6])["averaged_value"]
    adapted = api.report(pilot, covariances={"c": {"draws": [[0], [9], [30]]}})
    opened = api.ok("PUT", new_run_path(), config, start_from=adapted["name"])
    assert (opened["operators"]["x"]["value"], opened["steps"]) == (averaged, 0)
    assert opened["covariances"]["c"]["factor"] == pytest.approx(
        adapted["covariances"]["c"]["factor"]
    )
    other = {"operators": [{"id": "y", "value": 1}]}
    findings = api.refused(422, "PUT", new_run_path(), other, start_from=adapted["name"])
    assert codes(findings) == ["nothing_to_start_from"]


def test_a_report_tunes_only_up_to_the_schedules_end(api):
    run = api.create({"schedule": {"tune_until": 100}, "operators": [{"id": "x", "value": 1}]})
    shown = api.report(run, operators={"x": {"proposals": 1000, "accepted": 0}})["operators"]["x"]
    assert (shown["proposals"], shown["tuning_proposals"]) == (1000, 100)


def test_a_value_that_must_stay_positive_does_not_freeze_on_zero(api):
    gain = {"kind": "dual_averaging", "t0": 0}
    run = api.create(dual(type="AdaptableVarianceMultivariateNormalOperator", gain=gain))
    step(api, run, 0)
    assert api.ok("POST", f"{run}/freeze", {})["operators"]["x"]["value"] > 0
