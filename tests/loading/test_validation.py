"""What is settled when a configuration is loaded. It covers the tests of BEAST 3's pull 218."""

import math

import pytest

from tests.support.api import codes, new_run_path, places

SLIDES = ["SubtreeSlide", "BactrianSubtreeSlide"]


def config(schedule=None, **operator):
    return {"schedule": schedule or {}, "operators": [{"id": "x", "value": 0.5} | operator]}


def resolved(api, schedule=None, **operator):
    shown = api.validate(config(schedule, **operator))["operators"]["x"]
    return shown["gain_exponent"], shown["gain_source"]


def errors(api, document):
    return api.refused(422, "POST", "/v1/validate", document)


def steps_taken(api, schedule, **operator):
    """The moves of the log value under five accepted proposals."""
    run, values = api.create(config(schedule, **operator)), [0.5]
    for _ in range(5):
        values.append(api.replay(run, [("x", True, 0)])["operators"]["x"]["value"])
    return [math.log(values[k + 1] / values[k]) for k in range(5)]


@pytest.mark.parametrize(
    ("schedule", "operator", "exponent"),
    [
        ({}, {}, 1),
        ({"gain_exponent": 1}, {}, 1),
        ({"gain_exponent": 0.5}, {}, 0.5),
        ({"transform": "sqrt"}, {}, 0.5),
        ({"gain_exponent": 0.9}, {"gain_exponent": 0.6}, 0.6),
        ({"transform": "sqrt"}, {"gain_exponent": 1}, 1),
    ],
)
def test_the_gain_is_beasts_with_n_from_two(api, schedule, operator, exponent):
    expected = [(1 - 0.234) / n**exponent for n in range(2, 7)]
    assert steps_taken(api, schedule, **operator) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("slide", SLIDES)
def test_operator_beats_schedule_beats_type(api, slide):
    assert resolved(api, type=slide) == (0.6, "type")
    assert resolved(api, {"transform": "none"}, type=slide) == (0.6, "type")
    assert resolved(api, {"gain_exponent": 1}, type=slide) == (1, "schedule")
    assert resolved(api, {"transform": "sqrt"}, type=slide) == (0.5, "schedule")
    assert resolved(api, {"transform": "log"}, type=slide) == (None, "schedule")
    assert resolved(api, {"gain_exponent": 1}, type=slide, gain_exponent=0.8) == (0.8, "operator")


def test_other_beast_types_fall_back_on_exponent_one(api):
    assert resolved(api, type="BactrianScaleOperator") == (1, "fallback")


def test_overriding_a_transform_is_allowed_and_noted(api):
    (note,) = [
        finding
        for finding in api.validate(config({"transform": "sqrt"}, gain_exponent=0.8))["findings"]
        if finding["severity"] == "info"
    ]
    assert (note["code"], note["path"]) == ("transform_overridden", "operators[0].gain_exponent")


@pytest.mark.parametrize("auto_optimize", [True, False])
@pytest.mark.parametrize("exponent", [0, -0.5, 1.5, 1.000001])
def test_a_bad_exponent_fails_at_load_even_if_unused(api, exponent, auto_optimize):
    schedule = {"auto_optimize": auto_optimize, "auto_optimize_delay": 10_000}
    assert places(errors(api, config(schedule, gain_exponent=exponent))) == {
        ("exponent_out_of_range", "operators[0].gain_exponent")
    }
    overridden = config(schedule | {"gain_exponent": exponent}, gain_exponent=0.6)
    (finding,) = errors(api, overridden)
    assert finding["path"] == "schedule.gain_exponent"
    assert str(exponent) in finding["message"]


@pytest.mark.parametrize(
    ("exponent", "warned"), [(1, False), (0.6, False), (0.5, True), (1e-6, True)]
)
def test_boundary_exponents_load_and_low_ones_warn(api, exponent, warned):
    answer = api.validate(config(gain_exponent=exponent))
    assert answer["operators"]["x"]["next_gain"] == pytest.approx(2**-exponent)
    assert ("may_not_settle" in codes(answer["findings"])) is warned


def test_two_gain_settings_at_one_level_conflict(api):
    gain = {"kind": "constant", "value": 0.1}
    document = config({"gain_exponent": 0.6, "transform": "sqrt"}, gain_exponent=0.6, gain=gain)
    assert places(errors(api, document)) == {
        ("conflicting_gain_settings", "schedule"),
        ("conflicting_gain_settings", "operators[0]"),
    }
    assert resolved(api, {"gain_exponent": 0.7, "transform": "none"}) == (0.7, "schedule")


def test_exponent_one_warns_where_the_start_may_be_far_off(api):
    def warned(schedule=None, **operator):
        return "short_reach" in codes(api.validate(config(schedule, **operator))["findings"])

    assert warned()
    assert warned({"gain_exponent": 1}, type="BactrianSubtreeSlide")
    assert not warned(type="BactrianSubtreeSlide")
    assert not warned(gain_exponent=0.6)


@pytest.mark.parametrize(
    ("operator", "code", "field"),
    [
        ({"scale": "logit", "value": 1.0}, "start_cannot_tune", "value"),
        (
            {"type": "beast.evolution.operators.ScaleOperator", "value": 1.5},
            "start_cannot_tune",
            "value",
        ),
        ({"type": "TipDatesScaler", "value": None}, "start_cannot_tune", "value"),
        ({"type": "SubtreeSlide", "value": 0}, "start_cannot_tune", "value"),
        ({"value": -1, "optimize": False}, "start_cannot_tune", "value"),
        ({"lower": 1}, "start_out_of_bounds", "value"),
        ({"lower": 0.7, "upper": 0.2}, "invalid_bounds", "lower"),
        ({"value": None, "lower": 5, "upper": 1}, "invalid_bounds", "lower"),
        ({"lower": -1}, "invalid_bounds", "lower"),
        ({"type": "SubtreeSlid"}, "unknown_type", "type"),
        ({"type": "ScaleOperator"}, "ambiguous_type", "type"),
        ({"type": "Exchange"}, "setting_does_not_apply", "value"),
        ({"type": "mala", "dimension": 3}, "setting_does_not_apply", "dimension"),
        ({"target_acceptance": 1}, "invalid_value", "target_acceptance"),
        ({"value": True}, "invalid_value", "value"),
        ({"weight": 0}, "invalid_value", "weight"),
    ],
)
def test_an_impossible_operator_is_refused_at_its_field(api, operator, code, field):
    assert places(errors(api, config(**operator))) == {(code, f"operators[0].{field}")}


def test_an_impossible_start_is_given_a_possible_one(api):
    (finding,) = errors(api, config(scale="logit", value=1.0))
    assert "such as 0.75" in finding["message"]


def test_all_errors_come_at_once(api):
    document = {
        "schedule": {"gain_exponent": 2, "transform": "sqrt"},
        "operators": [
            {"value": 1},
            {"id": "a", "value": 0, "wieght": 2},
            {"id": "b", "type": "Nope"},
            {"id": "b"},
        ],
        "statistics": [{"id": "s", "gain": {"kind": "constant", "value": 0.5}}],
        "planned_steps": 1.5,
    }
    assert places(errors(api, document)) == {
        ("exponent_out_of_range", "schedule.gain_exponent"),
        ("conflicting_gain_settings", "schedule"),
        ("missing_field", "operators[0].id"),
        ("start_cannot_tune", "operators[1].value"),
        ("unknown_field", "operators[1].wieght"),
        ("unknown_type", "operators[2].type"),
        ("duplicate_id", "operators[3].id"),
        ("start_required", "statistics[0].start"),
        ("invalid_value", "planned_steps"),
    }


def test_errors_stop_at_fifty(api):
    assert len(errors(api, {"operators": [{"id": str(i), "value": 0} for i in range(900)]})) == 50


@pytest.mark.parametrize(
    ("document", "path", "nearest"),
    [
        ({"schedule": {"gainExponent": 0.6}}, "schedule.gainExponent", "'gain_exponent'"),
        ({"operator": []}, "operator", "'operators'"),
        (
            config(gain={"kind": "power", "exponent": 1, "ofset": 1}),
            "operators[0].gain.ofset",
            "'offset'",
        ),
        ({"n.burn": 100}, "n.burn", "'planned_steps'"),
    ],
)
def test_an_unknown_field_names_the_known_ones(api, document, path, nearest):
    (finding,) = errors(api, document)
    assert (finding["code"], finding["path"]) == ("unknown_field", path)
    assert nearest in finding["message"]


def test_a_burn_in_that_swallows_the_exploration_needs_a_start(api):
    """saemix with burn > K1 applies a gain of 1/3 to a statistic of zero."""
    phases = [
        {"steps": 12, "gain": {"kind": "constant", "value": 0}},
        {"gain": {"kind": "power", "exponent": 1, "offset": 2}},
    ]
    document = {"statistics": [{"id": "s", "gain": {"kind": "piecewise", "phases": phases}}]}
    assert places(errors(api, document)) == {("start_required", "statistics[0].start")}


@pytest.mark.parametrize(
    ("operator", "target"),
    [
        ({}, 0.234),
        ({"type": "random_walk"}, 0.234),
        ({"type": "random_walk", "dimension": 1}, 0.44),
        ({"type": "mala"}, 0.574),
        ({"type": "hmc"}, 0.8),
        ({"type": "hmc", "target_acceptance": 0.95}, 0.95),
    ],
)
def test_targets(api, operator, target):
    assert api.validate(config(**operator))["operators"]["x"]["target_acceptance"] == target


def test_validation_answers_as_opening_does_and_stores_nothing(api):
    document = {
        "operators": [{"id": "a", "value": 1, "weight": 3}, {"id": "b"}],
        "planned_steps": 1e5,
    }
    before = api.ok("GET", "/v1/runs", limit=1000)
    validated = api.validate(document)
    assert api.ok("GET", "/v1/runs", limit=1000) == before
    opened = api.ok("PUT", new_run_path(), document)
    assert opened | {"name": None, "identity": None, "revision": 0} == validated
    assert [shown["probability"] for shown in opened["operators"].values()] == [0.75, 0.25]
    assert opened["operators"]["b"]["tuning"] is False


def test_one_fault_brings_no_false_ones_with_it(api):
    gain = {"kind": "constant", "value": 0.5}
    document = config(scale="identiy", value=-1)
    document["statistics"] = [{"id": "s", "gain": gain, "start": [1, "x"]}]
    assert places(errors(api, document)) == {
        ("invalid_value", "operators[0].scale"),
        ("invalid_value", "statistics[0].start[1]"),
    }
