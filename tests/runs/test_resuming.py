"""Creating, resuming, switching and rewinding."""

import math
import sys

import pytest

from tests.support.api import Api, codes, new_run_path, places
from tests.support.gains import power
from tests.support.service import COMMAND, Service

SLIDE = {"id": "slide", "type": "BactrianSubtreeSlide", "value": 1.0}
STATISTIC = {"id": "s", "gain": {"kind": "power", "exponent": 0.7}, "start": [0, 0]}
CONFIG = {"operators": [SLIDE], "statistics": [STATISTIC]}

# A later release whose slides default to another exponent and target.
LATER_RELEASE = """
from dataclasses import replace
from gainkeeper.cli import app
from gainkeeper.operators.types import TYPES

for name in TYPES:
    TYPES[name] = replace(TYPES[name], exponent=0.9, target=0.25)
app()
"""


def started(api, config=CONFIG):
    run = api.create(config)
    api.report(
        run,
        operators={"slide": {"proposals": 3_000_000, "accepted": 1_000_000}},
        statistics={"s": {"iteration": 1, "observations": [[1, 2], [3, 4]]}},
    )
    return run


def with_slide(**settings):
    return CONFIG | {"operators": [SLIDE | settings]}


def test_resuming_is_always_asked_for(api):
    run = new_run_path()
    assert codes(api.refused(404, "PUT", run, CONFIG, mode="resume")) == ["run_not_found"]
    assert api.send("PUT", run, CONFIG, mode="either").status_code == 201
    assert api.send("PUT", run, with_slide(value=2)).status_code == 201  # Nothing is lost yet.
    api.report(run, operators={"slide": {"proposals": 1, "accepted": 0}})
    assert codes(api.refused(409, "PUT", run, CONFIG)) == ["run_exists"]
    assert api.send("PUT", run, CONFIG, mode="either").status_code == 200
    assert places(api.refused(422, "PUT", run, CONFIG, mod="resume")) == {("unknown_field", "mod")}


def test_a_resume_ignores_starts_and_takes_new_parts_weights_and_plans(api):
    run = started(api)
    before = api.snapshot(run)
    config = {
        "operators": [{"id": "new", "type": "mala"}, SLIDE | {"value": 1e-30, "weight": 4}],
        "statistics": [STATISTIC | {"start": [7, 7]}],
        "planned_steps": 10**7,
    }
    assert "start_ignored" in codes(api.ok("PUT", run, config, mode="resume")["findings"])
    after = api.snapshot(run)
    assert list(after["operators"]) == ["new", "slide"]
    assert after["operators"]["slide"] == before["operators"]["slide"] | {"weight": 4}
    assert (after["statistics"], after["planned_steps"]) == (before["statistics"], 10**7)


def test_a_changed_gain_is_refused_with_the_size_of_the_jump(api):
    run = started(api, with_slide(gain_exponent=1))
    before = api.ok("GET", run)
    (finding,) = api.refused(409, "PUT", run, CONFIG, mode="resume")
    assert (finding["code"], finding["path"]) == ("gain_changed", "operators[0].gain")
    for figure in ("3.333e-07", "0.0001299", "390-fold", "on_change=switch"):
        assert figure in finding["message"]
    assert api.ok("GET", run) == before


def test_a_changed_gain_is_spelled_in_words_and_no_jump_is_called_one(api):
    run, old, new = new_run_path(), power(1), power(0.7)
    api.ok("PUT", run, {"statistics": [{"id": "s", "gain": old}]})
    (finding,) = api.refused(
        409, "PUT", run, {"statistics": [{"id": "s", "gain": new}]}, mode="resume"
    )
    assert finding["message"].startswith(
        "The configuration changes `gain` from power (exponent 1) to power (exponent 0.7). "
        "The next gain stays at 1, but later ones can differ."
    )


@pytest.mark.parametrize(
    ("config", "code", "path"),
    [
        (with_slide(target_acceptance=0.5), "setting_changed", "operators[0].target_acceptance"),
        (with_slide(scale="identity"), "setting_changed", "operators[0].scale"),
        (with_slide(upper=1.01), "setting_changed", "operators[0].upper"),
        (with_slide(type="SubtreeSlide"), "setting_changed", "operators[0].type"),
        (CONFIG | {"schedule": {"transform": "log"}}, "gain_changed", "operators[0].gain"),
        (
            CONFIG | {"schedule": {"auto_optimize": False}},
            "setting_changed",
            "schedule.auto_optimize",
        ),
        (
            CONFIG | {"statistics": [STATISTIC | {"start": 0}]},
            "setting_changed",
            "statistics[0].start",
        ),
        (CONFIG | {"statistics": []}, "part_dropped", "statistics"),
        (CONFIG | {"operators": []}, "part_dropped", "operators"),
    ],
)
def test_a_change_of_meaning_needs_a_switch_which_history_records(api, config, code, path):
    run = started(api)
    assert (code, path) in places(api.refused(409, "PUT", run, config, mode="resume"))
    switched = api.ok("PUT", run, config, mode="resume", on_change="switch")
    assert (code, path) in places(switched["findings"])
    event = api.ok("GET", f"{run}/history")["events"][-1]
    assert event["kind"] == "switched"
    assert event["message"].startswith(
        ("For 'slide', the", "For 's', the") if "[0]" in path else "The"
    )
    assert code not in codes(api.ok("PUT", run, config, mode="resume")["findings"])


def test_a_switch_keeps_the_value_and_the_counts(api):
    run = started(api)
    before = api.ok("GET", run)["operators"]["slide"]
    switched = api.ok("PUT", run, with_slide(gain_exponent=1), mode="resume", on_change="switch")
    after = switched["operators"]["slide"]
    assert (after["value"], after["proposals"]) == (before["value"], 3_000_000)
    assert after["next_gain"] == 1 / 3_000_002


def test_spelling_out_the_gain_in_use_is_no_change(api):
    resumed = api.ok("PUT", started(api), with_slide(gain_exponent=0.6), mode="resume")
    assert resumed["operators"]["slide"]["gain_source"] == "operator"


def test_a_run_keeps_its_gain_when_a_built_in_default_changes(tmp_path):
    with Service(tmp_path, command=[COMMAND]) as service, Api(service.url) as api:
        run = started(api)
        before = api.snapshot(run)
    later = Service(tmp_path, command=[sys.executable, "-c", LATER_RELEASE])
    with later, Api(later.url) as api:
        assert api.validate(CONFIG)["operators"]["slide"]["gain_exponent"] == 0.9
        resumed = api.ok("PUT", run, CONFIG, mode="resume")
        assert resumed["operators"]["slide"]["gain_exponent"] == 0.6
        assert places(resumed["findings"]) >= {
            ("default_changed", "operators[0].gain"),
            ("default_changed", "operators[0].target_acceptance"),
        }
        assert api.snapshot(run) == before


def test_rewinding_needs_the_present_revision_and_revisions_only_grow(api):
    run = started(api)
    saved = api.snapshot(run)
    revision = api.report(run, operators={"slide": {"proposals": 9, "accepted": 9}})["revision"]
    path = f"{run}/snapshot"
    assert codes(api.refused(409, "PUT", path, saved)) == ["revision_required"]
    stale = api.refused(409, "PUT", path, saved, expected_revision=revision - 1)
    assert codes(stale) == ["revision_conflict"]
    assert api.ok("PUT", path, saved, expected_revision=revision)["revision"] == revision + 1
    assert api.snapshot(run) == saved


def test_an_imported_run_is_resumed_and_not_overwritten(api):
    saved, run = api.snapshot(started(api)), new_run_path()
    assert api.send("PUT", f"{run}/snapshot", saved).status_code == 201
    assert codes(api.refused(409, "PUT", run, CONFIG)) == ["run_exists"]
    api.ok("PUT", run, CONFIG, mode="resume")
    assert api.snapshot(run) == saved


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("value", math.nan),
        ("value", "NaN"),
        ("value", None),
        ("value", 0),
        ("value", 1e11),
        ("accepted", 10**7),
        ("type", "Nope"),
    ],
)
def test_a_broken_snapshot_is_refused_and_nothing_is_stored(api, field, value):
    snapshot, run = api.snapshot(started(api)), new_run_path()
    snapshot["operators"]["slide"][field] = value
    findings = api.refused(422, "PUT", f"{run}/snapshot", snapshot)
    assert f"operators.slide.{field}" in [finding["path"] for finding in findings]
    api.refused(404, "GET", run)


def test_an_imported_count_cannot_be_taken_past_the_limit(api):
    snapshot, run = api.snapshot(started(api)), new_run_path()
    snapshot["operators"]["slide"]["proposals"] = 2**53 - 1
    api.ok("PUT", f"{run}/snapshot", snapshot)
    replay = {"operator": ["slide"], "accepted": [True], "log_alpha": [0]}
    report = {"operators": {"slide": {"proposals": 2**53 - 1, "accepted": 0}}}
    assert codes(api.refused(422, "POST", f"{run}/replays", replay)) == ["limit_exceeded"]
    assert codes(api.refused(422, "POST", f"{run}/reports", report)) == ["limit_exceeded"]


def test_a_switch_cannot_average_against_a_start_that_was_never_given(api):
    def config(burn_in):
        phases = [
            {"steps": burn_in, "gain": {"kind": "constant", "value": 0}},
            {"gain": {"kind": "power", "exponent": 1}},
        ]
        return {"statistics": [{"id": "s", "gain": {"kind": "piecewise", "phases": phases}}]}

    run = api.create(config(10))
    api.report(run, statistics={"s": {"iteration": 1, "observations": [100] * 8}})
    findings = api.refused(422, "PUT", run, config(3), mode="resume", on_change="switch")
    assert places(findings) == {("start_required", "statistics[0].start")}
    api.ok("PUT", run, config(8), mode="resume", on_change="switch")


def test_a_value_that_starts_afresh_gets_the_first_gain_again(api):
    run = api.create({"operators": [{"id": "w"}]})
    api.report(run, operators={"w": {"proposals": 10**6, "accepted": 0}})
    tuned = {"operators": [{"id": "w", "value": 5}]}
    findings = api.refused(409, "PUT", run, tuned, mode="resume")
    assert places(findings) == {("setting_changed", "operators[0].value")}
    shown = api.ok("PUT", run, tuned, mode="resume", on_change="switch")["operators"]["w"]
    assert (shown["value"], shown["next_gain"], shown["proposals"]) == (5, 0.5, 10**6)


def test_lifting_a_types_bound_is_a_change(api):
    scaler = {"id": "x", "type": "BactrianScaleOperator"}
    run, lifted = api.create({"operators": [scaler]}), {"operators": [scaler | {"lower": 0}]}
    assert codes(api.refused(409, "PUT", run, lifted, mode="resume")) == ["setting_changed"]
    switched = api.ok("PUT", run, lifted, mode="resume", on_change="switch")
    assert switched["operators"]["x"]["lower"] == 0.75e-10


def test_a_run_resumes_without_the_pilot_that_it_started_from(api):
    pilot = api.ok("PUT", new_run_path(), {"operators": [{"id": "a", "value": 7}]})["name"]
    run, config = new_run_path(), {"operators": [{"id": "a", "lower": 0.001}]}
    api.ok("PUT", run, config, mode="either", start_from=pilot)
    api.ok("DELETE", f"/v1/runs/{pilot}")
    resumed = api.ok("PUT", run, config, mode="either", start_from=pilot)
    assert resumed["operators"]["a"]["value"] == 7
    findings = api.refused(404, "PUT", new_run_path(), config, start_from=pilot)
    assert places(findings) == {("run_not_found", "start_from")}


def test_the_most_phases_that_a_run_may_hold_fit_in_a_request(api):
    formula = {"kind": "power", "exponent": 0.6, "scale": 2, "offset": 1, "cap": 1}
    phases = [*[{"steps": 5, "gain": formula}] * 99, {"gain": formula}]

    def config(operators):
        schedule = {"gain": {"kind": "piecewise", "phases": phases}}
        return {"schedule": schedule, "operators": [{"id": str(i)} for i in range(operators)]}

    api.ok("PUT", f"{new_run_path()}/snapshot", api.snapshot(api.create(config(62))))
    assert codes(api.refused(422, "PUT", new_run_path(), config(63))) == ["limit_exceeded"]


def test_a_snapshot_cannot_have_averaged_more_than_it_has_seen(api):
    snapshot = api.snapshot(started(api))
    snapshot["statistics"]["s"] |= {"averaged_value": [1, 1], "averaged_count": 2**53 - 1}
    findings = api.refused(422, "PUT", f"{new_run_path()}/snapshot", snapshot)
    assert places(findings) == {("invalid_value", "statistics.s.averaged_count")}
