"""`gainkeeper beast run` and `tune`, with real BEAST 2.7."""

import json
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest

from gainkeeper.beast.installation import DEBIAN, PACKAGE
from tests.support import closed_forms as priors
from tests.support.analyses import read, upload
from tests.support.beast import (
    finish,
    gainkeeper_beast,
    need_beast,
    start,
    stock,
    tuning_in,
    write_anolis,
)
from tests.support.needs import ROOT, program
from tests.support.service import COMMAND, environment, free_port, wait_until


def saved(folder, name="a.xml"):
    return json.loads((folder / f"{name}.state.gainkeeper.json").read_text())


def acceptance(entry):
    return entry["accept"] / (entry["accept"] + entry["reject"])


def test_the_carried_package_matches_its_source(tmp_path):
    need_beast()
    program("javac")
    subprocess.run([ROOT / "clients/beast/build", tmp_path], check=True)

    def content(folder):
        with zipfile.ZipFile(folder / "gainkeeper.jar") as jar:
            return {name: jar.read(name) for name in jar.namelist()}, (
                folder / "version.xml"
            ).read_text()

    assert content(tmp_path) == content(PACKAGE)


def test_beautis_defaults_are_repaired_and_tuned_and_then_meet_the_closed_form(tmp_path):
    case = priors.beauti_defaults()
    (tmp_path / "a.xml").write_text(text := case.xml(400_000, "$(filebase).log", tuning=True))
    printed = gainkeeper_beast(tmp_path, "run", "a.xml", "-seed", 1, "-threads", 1)
    assert re.findall(r"(\w+) is not exact", printed) == ["epochTop", "epochAll", "avmn"]
    assert priors.largest_error(case, tmp_path / "a.log")[0] < 4
    assert "operators_disagree" not in printed and (tmp_path / "a.xml").read_text() == text

    run, counts = saved(tmp_path), tuning_in((tmp_path / "a.xml.state").read_text())
    assert counts["epochTop"]["accept"] == counts["epochTop"]["reject"] == 0
    changed_at = np.array(run["weights"]["changed_at"])
    for key, past in run["weights"]["probabilities"].items():
        planned = np.diff([*changed_at, 400_000]) @ past
        late = np.abs(np.diff(past)) @ changed_at[1:] / 4  # The chain does not wait at once.
        made = counts[key]["accept"] + counts[key]["reject"]
        assert made == pytest.approx(planned, abs=late + 50)
    inner = run["operators"]["rateScaler"]
    assert inner["weight"] == 0 and inner["accepted"] / inner["proposals"] == pytest.approx(
        0.3, abs=0.07
    )

    exporting = [COMMAND, "export", "a.xml.state.gainkeeper.json", "--xml", "a.xml"]
    exported = subprocess.check_output(exporting, cwd=tmp_path, env=environment(), text=True)
    written = float(re.search(r'id="nodes".*? weight="(.*?)"', exported)[1])
    assert written == pytest.approx(74 * run["weights"]["probabilities"]["nodes"][-1], rel=0.01)


def test_the_makers_layout_loads_a_package_whose_operators_are_tuned_and_tested(tmp_path):
    need_beast()
    home, packages = tmp_path / "BEAST 2.7.3", tmp_path / "packages"
    (shipped := home / "lib/packages").mkdir(parents=True)
    (home / "lib/launcher.jar").symlink_to(DEBIAN / "launcher.jar")
    for part in ("BEAST.base", "BEAST.app"):
        (shipped / f"{part}.jar").symlink_to(DEBIAN / f"{part}.jar")
        (shipped / f"{part}.version.xml").symlink_to(DEBIAN / "version.xml")
    (library := packages / "sloppy/lib").mkdir(parents=True)
    java = Path(priors.__file__).with_name("Sloppy.java")
    subprocess.run([program("javac"), "-cp", f"{DEBIAN}/*", "-d", tmp_path, java], check=True)
    with zipfile.ZipFile(library / "sloppy.jar", "w") as jar:
        jar.write(tmp_path / "sloppy/Sloppy.class", "sloppy/Sloppy.class")
    (library.parent / "version.xml").write_text(
        """<package name="sloppy" version="1.0.0"><service type="beast.base.core.BEASTInterface">
        <provider classname="sloppy.Sloppy"/></service></package>"""
    )

    case = priors.gamma("x") + priors.gamma("y")
    wrong = '<operator id="wrong" spec="sloppy.Sloppy" parameter="@x" weight="1"/>'
    stuck = '<operator spec="sloppy.Sloppy" id="stuck" parameter="@y" scaleFactor="1" weight="1"/>'
    text = case._replace(operators=case.operators + wrong).xml(200_000, tuning=True)
    subschedule = f'<subschedule spec="OperatorSchedule" weight="3">{stuck}</subschedule>'
    (tmp_path / "a.xml").write_text(
        text.replace('"True"/>', f'"True">{subschedule}</operatorschedule>')
    )
    printed = gainkeeper_beast(
        tmp_path, "run", "--beast", home, "-seed", 1, "a.xml", BEAST_PACKAGE_PATH=str(packages)
    )
    assert re.search(r"operators_disagree.*raised by 'wrong' and lowered by 'x.helper'", printed)
    run = saved(tmp_path)
    assert run["weights"]["probabilities"]["wrong"][-1] == pytest.approx(0.1)
    assert (
        run["operators"]["stuck"]["scale"] == "logit" and run["operators"]["stuck"]["value"] < 0.3
    )


def test_after_a_kill_a_resume_elsewhere_keeps_weights_and_sizes_and_overwrite_does_not(
    api, tmp_path
):
    write_anolis(tmp_path).rename(tmp_path / "a.xml")
    with start(
        tmp_path, COMMAND, "beast", "run", "-D", "clock=1,steps=1e8", "a.xml", TMPDIR=str(tmp_path)
    ) as command:
        try:
            save = tmp_path / "a.xml.state.gainkeeper.json"
            wait_until(lambda: save.exists() and saved(tmp_path)["weights"]["round"] >= 4, 240)
            children = psutil.Process(command.pid).children()
        finally:
            command.kill()  # And with it the private service.
    wait_until(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))

    before, short = saved(tmp_path), ["-D", "clock=1,steps=1", "a.xml"]
    name = before["origin"]["name"]
    gainkeeper_beast(tmp_path, "run", "-resume", *short, url=api.url)
    after = api.ok("GET", f"/v1/runs/{name}")
    tuned = {key: past[-1] for key, past in before["weights"]["probabilities"].items()}
    assert after["weights"]["probabilities"] == tuned and after["chains"] == {}
    slide = tuning_in((tmp_path / "a.xml.state").read_text())["slide"]["p"]
    assert slide == pytest.approx(before["operators"]["slide"]["value"], rel=0.05) and slide < 0.1

    log = (tmp_path / "a.log").read_text()
    refusal = gainkeeper_beast(tmp_path, "run", "--name", name, *short, url=api.url, exit_code=1)
    assert refusal.count("\n") == 1 and "-overwrite" in refusal
    assert (tmp_path / "a.log").read_text() == log
    gainkeeper_beast(tmp_path, "run", "--name", name, "-overwrite", *short, url=api.url)
    assert api.ok("GET", f"/v1/runs/{name}")["weights"]["round"] == 0


def test_tune_writes_an_analysis_whose_sizes_hold_in_stock_beast(tmp_path):
    """With dated tips, half of a slide's proposals fail, and BEAST's own tuning runs away."""
    case = priors.tree([index / 4 for index in range(20)]).tested("SubtreeSlide", 'tree="@tree"')
    (tmp_path / "a.xml").write_text(text := case.xml(100_000, tuning=True))
    printed = gainkeeper_beast(tmp_path, "tune", "a.xml", "-o", "tuned.xml", "-seed", 1)
    assert "optimise default -> false" in printed and "times the smallest ESS" in printed
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.xml", "tuned.xml"]
    tuning = r' (weight|size|scaleFactor|optimise)=".*?"'
    assert re.sub(tuning, "", (tmp_path / "tuned.xml").read_text()) == re.sub(tuning, "", text)

    stock(tmp_path, "-seed", 1, "tuned.xml")
    counts = tuning_in((tmp_path / "tuned.xml.state").read_text())
    assert acceptance(counts["tested"]) == pytest.approx(0.3, abs=0.05)
    assert acceptance(counts["root"]) == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.xml"], "missing.xml: No such file"),
        (["run", "-resume"], "Give the analysis's XML file"),
        (["run", "--beast", ".", "a.xml"], "There is no BEAST 2.7 at ."),
        (["run", "--url", "http://127.0.0.1:{port}", "a.xml"], "gainkeeper serve"),
        (["tune", "a.xml", "-o", "a.xml"], "Name a new file"),
    ],
)
def test_a_failure_is_one_message_and_writes_nothing(tmp_path, arguments, message):
    (tmp_path / "a.xml").write_text(priors.gamma().xml(10))
    arguments = [word.format(port=free_port()) for word in arguments]
    printed = gainkeeper_beast(tmp_path, *arguments, exit_code=1)
    assert message in printed and printed.count("\n") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["a.xml"]


def test_an_exception_in_beast_is_a_failure_though_beast_exits_with_0(tmp_path):
    (tmp_path / "a.xml").write_text(priors.gamma().xml(10).replace('value="2"', 'value="0"'))
    printed = finish(start(tmp_path, COMMAND, "beast", "run", "a.xml"), exit_code=1)
    assert "Could not find a proper state" in printed and "error: BEAST failed" in printed


def test_a_job_that_finds_its_log_ends_with_the_remedy(tmp_path):
    (tmp_path / "a.xml").write_text(priors.gamma().xml(10))
    (log := tmp_path / "trace.log").write_text("Days of work")
    printed = gainkeeper_beast(tmp_path, "run", "a.xml", exit_code=1)
    assert printed.endswith("Add -resume or -overwrite, or move it away.\n")
    assert "Exception" not in printed and log.read_text() == "Days of work"


def test_stock_beast_resumes_from_a_state_file_with_our_tuning(api, tmp_path):
    xml, options = write_anolis(tmp_path), ["-D", "clock=1,steps=100", "anolis.xml"]
    state = tmp_path / "anolis.xml.state"
    stock(tmp_path, *options)
    config = read(api, xml.read_bytes())["config"]
    config["schedule"]["auto_optimize_delay"] = 0
    run = api.create(config)
    report = api.report(run, operators={"slide": {"proposals": 5_000, "accepted": 100}})
    state.write_bytes(upload(api, f"{run}/beast-state", state=state.read_bytes()).content)

    stock(tmp_path, "-resume", *options)  # Its 100 steps lie within BEAST's delay.
    slide = tuning_in(state.read_text())["slide"]
    assert slide["p"] == pytest.approx(report["operators"]["slide"]["value"], rel=1e-14)
    assert slide["p"] < 0.9 and 5_000 < slide["accept"] + slide["reject"] < 5_100


def test_with_dated_tips_a_live_run_brings_every_size_to_its_target(tmp_path):
    case = priors.tree([index / 4 for index in range(20)]).tested("SubtreeSlide", 'tree="@tree"')
    (tmp_path / "a.xml").write_text(case.xml(200_000, tuning=True))
    assert "Try setting" not in gainkeeper_beast(tmp_path, "run", "-seed", 1, "a.xml")
    counts = tuning_in((tmp_path / "a.xml.state").read_text())
    assert acceptance(counts["tested"]) == pytest.approx(0.3, abs=0.05)
    assert acceptance(counts["root"]) == pytest.approx(0.4, abs=0.05)


def test_a_chain_that_is_too_short_names_its_slowest_column(tmp_path):
    slow = priors.gamma("y")._replace(operators="")
    slow = slow.tested(
        "BactrianRandomWalkOperator", 'parameter="@y" scaleFactor="1e-3" optimise="false"'
    )
    (tmp_path / "a.xml").write_text((priors.gamma() + slow).xml(20_000, tuning=True))
    printed = gainkeeper_beast(tmp_path, "run", "-seed", 1, "a.xml")
    assert re.search(r"The slowest column, y, has an ESS of only \d\d?\.", printed)


def test_tune_names_the_operator_that_it_cannot_repair(tmp_path):
    case = dict(priors.tip_cases())["TipDatesRandomWalker"]
    (tmp_path / "a.xml").write_text(case.xml(1000, tuning=True))
    printed = gainkeeper_beast(tmp_path, "tune", "--max-steps", 5000, "a.xml", "-o", "tuned.xml")
    assert "tested is not exact in stock BEAST" in printed
    assert 'windowSize="0.3"' in (tmp_path / "tuned.xml").read_text()


def test_a_step_on_whole_numbers_never_rounds_to_0_and_is_written_whole(tmp_path):
    narrow = 'spec="Normal" mean="3" sigma="0.4"'
    case = priors.parameter("x", 'value="3"', narrow, 3, "", "IntegerParameter", 3) + priors.gamma(
        "y"
    )
    case = case.tested("DeltaExchangeOperator", 'intparameter="@x" integer="true" delta="4"')
    (tmp_path / "a.xml").write_text(case.xml(1000, tuning=True))
    gainkeeper_beast(tmp_path, "tune", "--max-steps", 60_000, "a.xml", "-o", "tuned.xml")
    assert 'delta="1"' in (tmp_path / "tuned.xml").read_text()
