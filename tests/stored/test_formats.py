"""What any release stored must open in this one, and go on as it would have then."""

import json
import shutil
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest

from gainkeeper.store.address import Address
from gainkeeper.store.backups import restore
from tests.support.api import Api, new_run_path
from tests.support.service import Service

STORED = Path(__file__).parent
SAMPLES = sorted(STORED.glob("schema-*"))

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def read(sample, name):
    return json.loads((sample / name).read_text())


def assert_holds(found, recorded):
    """A later release may add fields, and another processor may round differently."""
    if isinstance(recorded, dict) and "float64" in recorded:
        numbers = (np.frombuffer(b64decode(each["float64"])) for each in (found, recorded))
        np.testing.assert_allclose(*numbers, rtol=1e-9, atol=1e-12)
    elif isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value)
    elif isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_holds(*pair)
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-12)
    else:
        assert found == recorded


def assert_goes_on(api, sample):
    sequel = read(sample, "sequel.json")
    run = sequel["run"]
    assert_holds(api.snapshot(run), read(sample, "snapshot.json"))
    history = api.ok("GET", f"{run}/history")
    assert history["operators"]["slide"]["value"] == sequel["slide_history"]
    assert api.report(run, **sequel["last_report"]) == sequel["last_answer"]
    api.ok("PUT", run, sequel["config"], mode="resume")
    for report in sequel["later_reports"]:
        api.report(run, **report)
    assert_holds(api.snapshot(run), sequel["final_snapshot"])


def test_this_releases_format_has_a_sample(api):
    migration = max((STORED.parents[1] / "migrations/versions").glob("*.py"))
    layout = api.snapshot(api.create({}))["format"]
    assert STORED / f"schema-{migration.name[:4]}-format-{layout}" in SAMPLES


@each_sample
def test_a_stored_database_is_upgraded_and_its_run_goes_on(sample, tmp_path):
    shutil.copy(sample / "gainkeeper.db", tmp_path)
    with Service(tmp_path) as service, Api(service.url) as api:
        assert_goes_on(api, sample)


@each_sample
def test_a_stored_database_is_restored_and_its_run_goes_on(sample, restartable):
    target = Address.parse(restartable.settings["database_url"])
    restore(sample / "gainkeeper.db", target, replace=True)
    with Api(restartable.url) as api:
        assert_goes_on(api, sample)


@each_sample
def test_a_stored_snapshot_is_imported_and_its_run_goes_on(sample, api):
    run, sequel = new_run_path(), read(sample, "sequel.json")
    api.ok("PUT", f"{run}/snapshot", read(sample, "snapshot.json"))
    for report in sequel["later_reports"]:
        api.report(run, **report | {"writer": None, "sequence": None})
    assert_holds(api.snapshot(run), sequel["final_snapshot"])
