"""State files, in and out."""

import json

import pytest

from tests.beast.test_analyses import REAL_FILES, real
from tests.beast.test_traces import replay_rows, stored_counts
from tests.support.analyses import (
    SCALER,
    SLIDE,
    analysis,
    entry,
    lines_of,
    read,
    refused,
    state_file,
    upload,
)
from tests.support.api import codes, new_run_path
from tests.support.beast import tuning_in
from tests.support.needs import reference, reference_json, third_party

RESUMED_TRACES = [
    "beast3-none-resume",
    "resume",
    "resume-inside-delay",
    "resume-loses-operators",
    "sampler-avmn",
]
XML = analysis(SCALER, SLIDE)
STATE = state_file(entry("scaler", 0.5), entry("slide", 2))


def imported(api, xml, state, **fields):
    answer, run = read(api, xml, state=state, **fields), new_run_path()
    api.ok("PUT", f"{run}/snapshot", answer["snapshot"])
    api.ok("PUT", run, answer["config"], mode="resume")
    return run, list(answer["operators"])


def assert_state_is(snapshot, keys, recorded):
    for key, wanted in zip(keys, recorded, strict=True):
        stored, counts = snapshot["operators"][key], stored_counts(wanted)
        assert {name: stored[name] for name in counts} == counts
        assert stored["value"] == (
            wanted["value"] and pytest.approx(wanted["value"], rel=1e-12, abs=0)
        )


@pytest.mark.parametrize("name", RESUMED_TRACES)
def test_a_resumed_segment_replays_from_the_xml_and_the_state_file(api, name):
    trace = reference_json(f"beast/traces/{name}.json")
    [_, segment] = trace["segments"]
    xml, state = (reference(f"beast/traces/{f}") for f in (f"{name}.xml", segment["resumedFrom"]))
    version = "2.8.0-rc2" if name.startswith("beast3") else None
    run, keys = imported(api, xml.read_bytes(), state.read_bytes(), beast_version=version)
    assert api.snapshot(run)["delay_count"] == segment["start"]["delayCount"]
    assert_state_is(api.snapshot(run), keys, segment["start"]["operators"])

    rows = segment["rows"] if "via" in trace["columns"] else [row[:7] for row in segment["rows"]]
    steps = replay_rows(rows, range(len(keys)))
    api.replay(run, [(keys[int(index)], *rest) for index, *rest in steps])
    assert_state_is(api.snapshot(run), keys, segment["end"]["operators"])


@pytest.mark.parametrize("name", REAL_FILES)
def test_a_real_state_file_goes_in_and_comes_out_unchanged(api, name):
    expected = json.loads(third_party("beast/files/expected.json").read_text())[name]
    state = real(expected["state"]["file"])
    version = "2.8.0-rc2" if name.startswith("beast3") else None
    run, keys = imported(api, real(name), state, beast_version=version)
    afresh = dict.fromkeys(("accept", "reject", "acceptFC", "rejectFC"), 0)
    recorded = [
        stored if declared["id"] else afresh | {"value": declared["start"]}
        for declared, stored in zip(
            expected["operators"], expected["state"]["operators"], strict=True
        )
    ]
    assert_state_is(api.snapshot(run), keys, recorded)

    written = upload(api, f"{run}/beast-state", state=state).content
    assert written.partition(b"<!--")[0] == state.partition(b"<!--")[0]
    assert tuning_in(written.decode()) == tuning_in(state.decode())


def test_a_beast_3_slide_is_not_resumed_until_the_version_is_given(api):
    xml = analysis(SCALER, SLIDE, version="2.8")
    state = state_file(entry("scaler", 0.5), entry("slide", 2, accept=900_000, reject=2_099_998))
    [finding] = refused(api, xml, state=state)
    assert (finding["code"], finding["path"]) == ("version_in_doubt", "beast_version")
    assert f"{3e6**0.4:.0f}-fold" in finding["message"]
    for version, exponent in (("3", 0.6), ("2.8.0-rc2", 1)):
        run, _ = imported(api, xml, state, beast_version=version)
        assert api.ok("GET", run)["operators"]["slide"]["next_gain"] == pytest.approx(
            3e6**-exponent
        )


@pytest.mark.parametrize(
    "rest",
    [
        "",
        SLIDE.replace("/>", ' optimise="false"/>'),
        SLIDE.replace("/>", ' gainExponent="0.6"/>'),
        f'{SLIDE}<operatorschedule spec="OperatorSchedule" transform="log"/>',
    ],
)
def test_a_beast_3_state_needs_no_version_where_every_build_agrees(api, rest):
    answer = read(api, analysis(SCALER, rest, version="2.8"), state=STATE)
    assert answer["snapshot"]["operators"]["scaler"]["value"] == 0.5


@pytest.mark.parametrize(
    ("state", "code"),
    [
        (state_file(entry("slide", "NaN")), "start_cannot_tune"),
        (state_file(entry("slide", 0)), "start_cannot_tune"),
        (state_file(entry("slide", None)), "invalid_value"),
        (state_file(entry("slide", 1, accept=-1)), "invalid_value"),
        (state_file(entry("slide", 1, acceptFC=31)), "invalid_value"),
        (state_file(entry("other", 1)), "state_mismatch"),
        (STATE[:-20], "truncated_file"),
        (STATE.partition("<!--")[0], "truncated_file"),
        (STATE.replace("}", "", 1), "invalid_json"),
        (XML, "not_a_state_file"),
        (b"\xff\x00\xfe", "not_a_state_file"),
    ],
)
def test_a_broken_state_file_is_refused_with_the_cause(api, state, code):
    findings = refused(api, XML, state=state)
    assert set(codes(findings)) == {code}
    assert findings[0]["path"].startswith("state")


def test_operators_that_only_one_file_has_are_pointed_out(api):
    answer = read(api, XML, state=state_file(entry("scaler", 0.5), entry("gone", 1)))
    assert lines_of(answer["findings"], "not_in_state") == [3]
    assert "not_in_analysis" in codes(answer["findings"])
    assert answer["snapshot"]["delay_count"] == 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_file_from_windows_reads_and_writes_the_same(api, encoding):
    saved = STATE.replace("\n", "\r\n").encode(encoding)
    assert read(api, XML, state=saved) == read(api, XML, state=STATE)
    run, _ = imported(api, XML, STATE)
    written = upload(api, f"{run}/beast-state", state=saved).text
    assert written.startswith("<its") and tuning_in(written) == tuning_in(STATE)


def test_tuning_is_written_to_every_copy_of_a_nested_operator(api):
    run = api.create({"operators": [{"id": "shared", "value": 1e-7 / 3}]})
    report = api.report(run, operators={"shared": {"proposals": 10, "accepted": 4}})
    child = entry("shared", 1, means="[1.5]", rejectIv=50)
    state = state_file(*(entry(key, "NaN", operators=[child]) for key in "ab"))
    value = report["operators"]["shared"]["value"]
    tuned = entry("shared", value, accept=4, reject=6, means="[1.5]", rejectIv=6)
    assert tuning_in(upload(api, f"{run}/beast-state", state=state).text) == {
        key: entry(key, "NaN", operators=[tuned]) for key in "ab"
    }


def test_tuning_is_not_written_into_another_analysis(api):
    run, _ = imported(api, XML, STATE)
    response = upload(api, f"{run}/beast-state", state=state_file(entry("scaler", 0.5)))
    assert codes(response.json()["findings"]) == ["state_mismatch"]
    assert upload(api, f"{new_run_path()}/beast-state", state=STATE).status_code == 404
