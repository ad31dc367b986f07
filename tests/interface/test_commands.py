import gzip
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

from tests.interface.samples import CONFIG, STATE, XML
from tests.support.analyses import SLIDE, analysis, entry, state_file
from tests.support.api import codes, new_name, without_origin
from tests.support.service import COMMAND, clean_environment, free_port

TEXT = json.dumps(CONFIG, indent=2, ensure_ascii=False)


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def row(output, start):
    """The cells after the first, of the line that starts so."""
    (line,) = (line for line in output.splitlines() if line.startswith(f"{start} "))
    return line.removeprefix(start).split()


@pytest.fixture
def tuned(client):
    name = new_name()
    client.put_run(name, CONFIG)
    client.report(name, {"operators": {"rate": {"proposals": 1, "accepted": 0}}})
    return name


def heavy_libraries_of(*arguments):
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments]
    done = subprocess.run(
        command, input="{}", env=clean_environment(), capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    return loaded & {"numpy", "pydantic", "httpx", "fastapi", "sqlalchemy", "lxml"}


def test_a_command_loads_only_the_libraries_that_it_uses(service, tuned):
    assert heavy_libraries_of("--help") == set()
    assert heavy_libraries_of("check", "-") <= {"pydantic", "numpy"}
    assert heavy_libraries_of("export", tuned, "--url", service.url) <= {"pydantic", "httpx"}


def test_check_tabulates_the_resolved_settings_without_a_service(gainkeeper):
    nowhere = f"http://127.0.0.1:{free_port()}"
    output = gainkeeper("check", saved("run.json", TEXT), GAINKEEPER_URL=nowhere).stdout
    assert row(output, "pente é")[:5] == ["2.5", "0.750", "0.3", "0.6", "type"]
    assert row(output, "rate")[:5] == ["1", "0.250", "0.234", "1", "fallback"]
    assert "warning [short_reach] operators[1] (rate)" in output


def test_check_answers_as_the_api_does(gainkeeper, api):
    result = json.loads(gainkeeper("check", "-", "--json", stdin=TEXT).stdout)
    assert result.items() >= api.validate(CONFIG).items()


def test_warnings_fail_only_a_strict_check(gainkeeper):
    gainkeeper("check", "-", "--strict", stdin=TEXT, code=1)
    gainkeeper("check", "-", "--strict", stdin='{"operators": [{"id": "a", "type": "mala"}]}')


@pytest.mark.parametrize("text", [TEXT, XML], ids=["json", "xml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(gainkeeper, text, encoding):
    clean = gainkeeper("check", saved("file", text), "--json").stdout
    windows = saved("file", text.replace("\n", "\r\n").encode(encoding))
    assert gainkeeper("check", windows, "--json").stdout == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"planned_steps": 5,\n}', ["trailing comma", "line 2"]),
        ('{"planned_steps": 5, "planned_steps": 6}', ["duplicate key", "planned_steps"]),
        ('{"planed_steps": 5}', ["'planed_steps'", "Did you mean 'planned_steps'?"]),
        ('{"schedule": {"gain_exponent": 2}}', ["schedule.gain_exponent", "(0, 1]"]),
        (b"\x89PNG\r\n", ["not XML, not JSON"]),
        (b'{"\xe9": 1}', ["UTF-8"]),
        ("", ["is empty"]),
        (gzip.compress(XML.encode(), mtime=0)[:-20], ["gzip", "cut short"]),
        ("#NEXUS\nbegin data;", ["NEXUS", "BEAUti"]),
        ('{version: "2.7", beast: []}', ["BEAST analysis in JSON"]),
        (XML[:150], ["ine 3"]),
    ],
)
def test_check_names_what_is_wrong(gainkeeper, content, words):
    output = gainkeeper("check", saved("file", content), code=1).stdout
    assert [word for word in words if word not in output] == []
    assert json.loads(gainkeeper("check", "file", "--json", code=1).stdout)["findings"]


def test_check_reads_beast_xml_with_its_variables_and_version(gainkeeper):
    saved("a.xml", XML), saved("values.json", '{"size": 7}')
    old = gainkeeper("check", "a.xml", "--variables", "values.json").stdout
    assert row(old, "slide")[:4] == ["7", "0.750", "0.234", "1"]
    assert "under BEAST 2.7" in old
    assert gainkeeper("check", "a.xml", "-DF", "values.json").stdout == old
    new = gainkeeper("check", "a.xml", "-D", "size=0.5", "--beast-version", "3").stdout
    assert row(new, "slide")[:4] == ["0.5", "0.750", "0.3", "0.6"]


def test_a_file_named_xml_is_never_called_bad_json(gainkeeper):
    assert "'a.xml' is empty" in gainkeeper("check", saved("a.xml", ""), code=1).stdout


def test_a_samplers_child_shows_its_reach(gainkeeper):
    sampler = f'<operator id="s" spec="AdaptableOperatorSampler" weight="3">{SLIDE}</operator>'
    nested, flat = (gainkeeper("check", "-", stdin=analysis(x)).stdout for x in (sampler, SLIDE))
    assert row(nested, "slide")[-3:] == row(flat, "slide")[-3:]


def test_rows_say_that_nothing_tunes_where_the_schedule_is_off(gainkeeper):
    xml = analysis(SLIDE, '<operatorschedule autoOptimize="false"/>')
    output = gainkeeper("check", "-", "--strict", stdin=xml).stdout
    assert row(output, "slide")[-2:] == ["not", "tuned"] and "info [tuning_off]" in output


def test_check_import_and_show_agree_on_a_finished_run(gainkeeper):
    xml, name = saved("a.xml", analysis(SLIDE)), new_name()
    state = saved("a.xml.state", state_file(entry("slide", 9, 400, 99_600, rejectOp=48_000)))
    checked = gainkeeper("check", state, xml, "--strict", code=1).stdout
    assert row(checked, "slide") == ["9", "400", "99,600", "0.480", "0.004", "0.234"]
    imported = gainkeeper("import", name, xml, "--state", state).stdout
    for output in (checked, imported, gainkeeper("show", name).stdout):
        assert output.count("warning [") == output.count("warning [stuck]") == 1
        assert "0.4% were accepted" in output and "48% failed inside the operator" in output


def test_an_option_for_beast_is_not_ignored_on_json(gainkeeper):
    assert "does not apply" in gainkeeper("check", "-", "-D", "a=1", stdin=TEXT, code=1).stdout


def test_runs_and_show_give_what_the_service_holds(gainkeeper, tuned):
    assert row(gainkeeper("runs").stdout, tuned)[:5] == ["1", "of", "100,000", "proposals", "1"]
    assert tuned in [run["name"] for run in json.loads(gainkeeper("runs", "--json").stdout)]
    after_one_rejection = math.exp(-0.234 / 2)
    cells = row(gainkeeper("show", tuned).stdout, "rate")
    assert cells[:5] == [f"{after_one_rejection:.4g}", "0", "1", "0.250", "0.000"]
    shown = json.loads(gainkeeper("show", tuned, "--json").stdout)
    assert shown["operators"]["rate"]["value"] == pytest.approx(after_one_rejection)
    assert "short_reach" in codes(shown["findings"])


def test_an_exported_run_imports_unchanged(gainkeeper, client, tuned):
    copy = new_name()
    gainkeeper("export", tuned, "-o", "run.json")
    gainkeeper("import", copy, "run.json")
    assert without_origin(client.get_snapshot(copy)) == without_origin(client.get_snapshot(tuned))


def test_a_snapshot_and_a_configuration_are_told_apart(gainkeeper, tuned):
    snapshot = gainkeeper("export", tuned).stdout
    assert "is a snapshot" in gainkeeper("check", "-", stdin=snapshot, code=1).stdout
    assert "not a snapshot" in gainkeeper("import", new_name(), "-", stdin=TEXT, code=1).stderr


def test_import_replaces_a_run_only_when_told_to(gainkeeper, client, tuned):
    # As PowerShell's `>` would save it.
    saved("early.json", gainkeeper("export", tuned).stdout.encode("utf-16"))
    client.report(tuned, {"operators": {"rate": {"proposals": 4, "accepted": 1}}})
    assert "--replace" in gainkeeper("import", tuned, "early.json", code=1).stderr
    assert client.get_run(tuned).steps == 5
    gainkeeper("import", tuned, "early.json", "--replace")
    assert client.get_run(tuned).steps == 1


def test_tuning_goes_from_a_beast_state_file_and_back_into_it(gainkeeper, client):
    name, state = new_name(), Path(saved("a.xml.state", STATE))
    assert "--state" in gainkeeper("import", name, saved("a.xml", XML), code=1).stderr
    gainkeeper("import", name, "a.xml", "--state", state)
    slide = client.get_run(name).operators["slide"]
    assert (slide.value, slide.proposals) == (0.125, 750)

    answer = client.report(name, {"operators": {"slide": {"proposals": 50, "accepted": 0}}})
    gainkeeper("export", name, "--state", state, "-o", state)
    entry = json.loads(state.read_text().partition("<!--")[2].partition("-->")[0])["operators"][0]
    assert (entry["p"], entry["reject"]) == (answer.operators["slide"].value, 600)


def test_a_failed_export_leaves_the_file_as_it_was(gainkeeper, tuned):
    state = Path(saved("other.state", STATE))
    assert (
        "state_mismatch"
        in gainkeeper("export", tuned, "--state", state, "-o", state, code=1).stderr
    )
    assert state.read_text() == STATE


def test_the_demo_strands_exponent_1_and_keeps_earlier_runs(gainkeeper, client):
    before = {run.name for run in client.list_runs()}
    gainkeeper("demo", "--proposals", 4000)
    made = {run.name for run in client.list_runs()} - before
    runs = {name.split("-", 1)[1]: client.get_run(name) for name in made}
    model = runs.pop("hierarchical")
    ends = {label: run.operators["walk"].value for label, run in runs.items()}
    assert model.weights.probabilities["curve"] > 0.25  # From 1/16, as only it moves a, b and c.
    # The best step on a standard normal is 2.4 (Gelman, Roberts and Gilks, 1996).
    assert ends["exponent-1"] > 24
    assert [ends["exponent-0.6"], ends["auto"]] == pytest.approx([2.4, 2.4], rel=0.2)

    gainkeeper("demo", "--proposals", 100)
    assert len({run.name for run in client.list_runs()} - before) == 8
    assert {client.get_run(name).steps for name in made} == {4000}


def test_names_are_neither_markup_nor_escape_codes(gainkeeper):
    config = {"operators": [{"id": "[bold]:smile:[/x]", "value": 1}, {"id": "a\u202eb"}]}
    output = gainkeeper("check", "-", stdin=json.dumps(config)).stdout
    assert row(output, "[bold]:smile:[/x]") and row(output, "a\\u202eb")
    output = gainkeeper("check", "-", stdin='{"\\u001b[2J": 1}', code=1).stdout
    assert "\x1b" not in output and "\\x1b[2J" in output


def test_a_pipe_that_takes_only_ascii_still_gets_the_table():
    environment = clean_environment() | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [COMMAND, "check", "-"], input=TEXT.encode(), env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"pente \\xe9" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "absent.json"], "absent.json: No such file"),
        (["show", "absent"], "no run named 'absent'"),
        (["runs", "--url", "127.0.0.1:8000"], "not a URL"),
        (["runs", "--url", "http://127.0.0.1:port"], "not a URL"),
    ],
)
def test_a_mistake_gets_a_message(gainkeeper, arguments, words):
    assert words in gainkeeper(*arguments, code=1).stderr


def test_a_service_that_is_down_gets_the_remedy(gainkeeper):
    failure = gainkeeper("demo", "--url", f"http://127.0.0.1:{free_port()}", code=1)
    assert "gainkeeper serve" in failure.stderr


def test_the_token_comes_from_the_environment_and_is_never_shown(gainkeeper, guarded):
    command = "runs", "--url", guarded.url
    assert "GAINKEEPER_TOKEN" in gainkeeper(*command, code=1).stderr
    assert "secret" not in gainkeeper(*command, code=1, GAINKEEPER_TOKEN="secret\nline").output
    assert "gainkeeper demo" in gainkeeper(*command, GAINKEEPER_TOKEN="read").stdout
