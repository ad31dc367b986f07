"""Real BEAST 2.7 and real R, against a real service."""

import json
import math
import re
import subprocess

import pytest

from tests.support.analyses import read, upload
from tests.support.api import new_name
from tests.support.beast import BEAST_EXAMPLES, Anolis
from tests.support.needs import ROOT, need, program
from tests.support.service import clean_environment, wait_until


@pytest.fixture
def anolis(tmp_path):
    program("javac")
    need(BEAST_EXAMPLES.exists(), "Debian's beast2-mcmc and beast2-mcmc-examples")
    return lambda url=None, **variables: Anolis(tmp_path, url, **variables)


def test_stock_beast_resumes_from_a_state_file_with_our_tuning(api, anolis):
    beast = anolis(steps=100)
    beast.run()
    config = read(api, beast.xml.read_bytes())["config"]
    config["schedule"]["auto_optimize_delay"] = 0
    run = api.create(config)
    report = api.report(run, operators={"slide": {"proposals": 5_000, "accepted": 100}})
    beast.state.write_bytes(
        upload(api, f"{run}/beast-state", state=beast.state.read_bytes()).content
    )

    beast.run("-resume")  # Its 100 steps lie within BEAST's delay, and move no value.
    slide = beast.tuning()["slide"]
    assert slide["p"] == pytest.approx(report["operators"]["slide"]["value"], rel=1e-14)
    assert slide["p"] < 0.9 and 5_000 < slide["accept"] + slide["reject"] < 5_100


def test_the_service_tunes_beast_and_a_resume_rewinds_the_run(api, anolis):
    name = new_name()
    run = f"/v1/runs/{name}"
    beast = anolis(api.url, run=name, steps=10**7, storeEvery=30_000)
    saved = beast.folder / "anolis.xml.state.gainkeeper.json"
    with beast.start() as process:
        try:
            wait_until(lambda: saved.exists() or process.poll() is not None, seconds=120)
            assert saved.exists(), process.stdout.read()
            reports = json.loads(saved.read_text())["snapshot"]["reports"]
            wait_until(lambda: api.snapshot(run)["reports"] > reports + 1)
        finally:
            process.kill()

    beast.run("-resume", steps=10_000)
    tuned, stored = api.snapshot(run)["operators"], beast.tuning()
    # Had the run not gone back to BEAST's last save, it would count more proposals than BEAST.
    for key, operator in tuned.items():
        assert operator["proposals"] == stored[key]["accept"] + stored[key]["reject"]
        assert operator["accepted"] == stored[key]["accept"]
    assert tuned["slide"]["value"] == pytest.approx(stored["slide"]["p"], rel=1e-12)
    # BEAST alone stays above 0.2. The full benchmark settles at 0.0089.
    assert 0.005 < tuned["slide"]["value"] < 0.018
    assert api.ok("GET", run)["chains"] == {}


def test_the_r_example_tunes_a_walk_and_fits_by_saem(api):
    printed = subprocess.check_output(
        [program("Rscript"), ROOT / "examples" / "lease_and_saem.R"],
        env=clean_environment() | {"GAINKEEPER_URL": api.url},
        text=True,
    )
    step, _, *fits = map(float, re.findall(r"\d[\d.e-]*", printed))
    # A normal walk on a normal target accepts (2/π)·arctan(2/step).
    assert step == pytest.approx(2 / math.tan(0.44 * math.pi / 2), rel=0.1)
    assert fits[:2] == pytest.approx(fits[2:], rel=0.02)
