"""Records of real BEAST runs, replayed through HTTP."""

import pytest

from tests.support.api import new_run_path, places
from tests.support.needs import reference_json

TRACES = [
    "auto-optimize-off",
    "bad-starts",
    "beast3-none-resume",
    "beast3-sqrt",
    "clamps",
    "default-delay-window",
    "log-delay150",
    "none-delay0",
    "resume",
    "resume-inside-delay",
    "resume-loses-operators",
    "sample-10000-window",
    "sampler-avmn",
    "sqrt-delay300",
]
IMPOSSIBLE_STARTS = ["startsAtOne", "scalerAtOne", "upDownAtOne", "scalerAboveOne", "slideAtZero"]
QUIRKS = [*IMPOSSIBLE_STARTS, "limitedSlide"]  # The last has a limit that follows the tree.


def operator_config(index, operator):
    inputs = operator["inputs"]
    config = {"id": str(index), "type": operator["class"], "weight": operator["weight"]}
    if operator["start"] is not None:
        config |= {"value": operator["start"], "target_acceptance": operator["target"]}
        config["optimize"] = inputs.get("optimise", inputs.get("autoOptimize", True))
        config |= {key: inputs[key] for key in ("lower", "upper", "integer") if key in inputs}
    return config


def schedule_config(schedule):
    return {
        "transform": schedule["transform"],
        "auto_optimize": schedule["autoOptimize"],
        "auto_optimize_delay": schedule["autoOptimizeDelay"],
    } | ({"gain_exponent": 1} if schedule["transform"] == "none" else {})


def stored_counts(recorded):
    return {
        "proposals": recorded["accept"] + recorded["reject"],
        "accepted": recorded["accept"],
        "tuning_proposals": recorded["acceptFC"] + recorded["rejectFC"],
        "tuning_accepted": recorded["acceptFC"],
    }


def run_at_start_of(api, segment, schedule, members, operators):
    configs = {index: operator_config(index, operators[index]) for index in members}
    for index, config in configs.items():
        if operators[index]["id"] in IMPOSSIBLE_STARTS:
            config["value"] = 0.5  # Only its counts, and its share of the delay, are compared.
        elif "value" in config:
            # We refuse a start above its bound, which BEAST clamps at the first proposal.
            recorded = segment["start"]["operators"][index]["value"]
            config["value"] = min(recorded, config.get("upper", recorded))
    config = {"schedule": schedule_config(schedule), "operators": list(configs.values())}
    snapshot = api.snapshot(api.create(config))
    snapshot["delay_count"] = segment["start"]["delayCount"]
    for index in members:
        recorded = segment["start"]["operators"][index]
        snapshot["operators"][str(index)] |= stored_counts(recorded)
    run = new_run_path()
    api.ok("PUT", f"{run}/snapshot", snapshot)
    return run


def replay_rows(rows, members):
    for sample, index, outcome, log_alpha, _delta, _value, _count, *more in rows:
        accepted = outcome == "accept"
        if more and more[0] is not None:
            yield str(more[0]), accepted, None  # The sampler that picked the operator counts too.
        if index in members:
            skips_tuning = sample % 10_000 == 0 or log_alpha == "NaN"
            yield str(index), accepted, None if skips_tuning else log_alpha


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_replays_to_beasts_values_and_counts(api, name):
    trace = reference_json(f"beast/traces/{name}.json")
    operators = trace["operators"]
    has_samplers = "via" in trace["columns"]
    indices = range(len(operators))
    # An operator inside a subschedule follows that schedule, so it gets a run of its own.
    groups = [(trace["schedule"], [i for i in indices if "tunedBy" not in operators[i]])]
    groups += [(operators[i]["tunedBy"], [i]) for i in indices if "tunedBy" in operators[i]]

    for segment in trace["segments"]:
        rows = segment["rows"] if has_samplers else [row[:7] for row in segment["rows"]]
        for schedule, members in groups:
            run = run_at_start_of(api, segment, schedule, members, operators)
            for first in range(0, len(rows), 100):
                piece = rows[first : first + 100]
                shown = api.replay(run, list(replay_rows(piece, members)))["operators"]
                for index, value in {row[1]: row[5] for row in piece if row[1] in members}.items():
                    if value is not None and operators[index]["id"] not in QUIRKS:
                        assert shown[str(index)]["value"] == pytest.approx(value, rel=1e-12, abs=0)

            end = api.snapshot(run)
            for index in members:
                expected = stored_counts(segment["end"]["operators"][index])
                assert {key: end["operators"][str(index)][key] for key in expected} == expected
            if schedule is trace["schedule"]:
                assert end["delay_count"] == segment["end"]["delayCount"]


def test_the_starts_that_beast_never_tunes_are_refused(api):
    operators = reference_json("beast/traces/bad-starts.json")["operators"]
    config = {"operators": [operator_config(*entry) for entry in enumerate(operators)]}
    assert places(api.refused(422, "POST", "/v1/validate", config)) == {
        ("start_cannot_tune", f"operators[{index}].value")
        for index, operator in enumerate(operators)
        if operator["id"] in IMPOSSIBLE_STARTS
    }


def test_every_beast_class_has_beasts_defaults(api):
    table = reference_json("beast/operators.json")
    for entry in table["tunable"]:
        for name in filter(None, (entry["class"], entry["class26"])):
            own_start = entry["default"] is None or entry["class"].endswith("TipDatesScaler")
            config = {"id": "x", "type": name} | ({"value": 0.5} if own_start else {})
            shown = api.validate({"operators": [config]})["operators"]["x"]
            assert shown["type"] == entry["class"]
            assert shown["value"] == (0.5 if own_start else entry["default"])
            assert shown["scale"] == entry["scale"]
            assert shown["target_acceptance"] == entry["target"][entry["versions"][-1]]
            assert shown["gain_exponent"] == (entry["defaultGainExponent"] or 1)
            if (entry["limit"] or {}).get("kind") == "clamp":
                for side in ("lower", "upper"):
                    bound = entry["limit"][side]["default"]
                    assert shown[side] == bound or bound in (0, 1)
    for entry in table["notTunable"]:
        for name in filter(None, (entry["class"], entry["class26"])):
            shown = api.validate({"operators": [{"id": "x", "type": name}]})["operators"]["x"]
            assert (shown["value"], shown["tuning"]) == (None, False)
