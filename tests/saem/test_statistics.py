"""A live run's statistics: their names, all of their numbers, and their count of iterations."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.support.api import Api, codes, new_name, places
from tests.support.gains import after_exploring, power
from tests.support.histories import noise, smooth
from tests.support.needs import ROOT
from tests.support.service import Service

GAIN = after_exploring(300, power(1))


def config(planned_steps=None, **statistic):
    return {"statistics": [{"id": "s", "gain": GAIN, **statistic}], "planned_steps": planned_steps}


def observations(values, iteration=1):
    return {"s": {"iteration": iteration, "observations": np.asarray(values).tolist()}}


@pytest.mark.parametrize("size", [25, 300])
def test_the_last_number_of_an_array_is_diagnosed_by_name(restartable, size):
    values = noise(np.random.default_rng(0), (400, size))
    values[300:, -1] += 30 * np.sqrt(np.arange(100))
    with Api(restartable.url) as api:
        run = api.create(config(names=[f"β{n}" for n in range(size)]))
        api.report(run, statistics=observations(values[:350]))
        api.report(run, statistics=observations(values[350:], 351))
        found = api.ok("GET", f"{run}/diagnostics")["findings"]
        assert codes(found) == ["still_drifting", "off_target", "exploration_too_short"]
        assert all(f"'β{size - 1}'" in finding["message"] for finding in found)
        assert {len(v) for v in api.ok("GET", f"{run}/history")["statistics"]["s"]["value"]} == {
            0,
            16,
        }


def test_a_large_healthy_array_is_quiet_and_stores_few_whole_points():
    recording = smooth(noise(np.random.default_rng(0), (1000, 1000)), gain=GAIN)
    assert recording.findings() == []
    lengths = [len(row[2]) for row in recording.rows["statistics", "s"]]
    assert lengths.count(1000) < len(lengths) / 4


def test_a_history_of_only_the_first_numbers_says_so():
    values = noise(np.random.default_rng(0), (290, 25))
    values[100:] = values[100]
    recording = smooth(values, gain=GAIN)
    rows = recording.rows["statistics", "s"]  # As release 0.1 stored them.
    rows[:] = [(at, gain, value[:16], *rest) for at, gain, value, *rest in rows]
    assert [finding.code for finding in recording.findings()] == ["partly_examined", "stuck"]


def test_names_must_fit_the_numbers_and_differ(api):
    def refused(**statistic):
        return places(api.refused(422, "POST", "/v1/validate", config(**statistic)))

    assert refused(names=["a"], start=[0, 0]) == {("wrong_shape", "statistics[0].names")}
    assert refused(names=["a", "a"]) == {("duplicate_id", "statistics[0].names")}
    run = api.create(config(names=["a", "b"]))
    report = {"statistics": observations([[1, 2, 3]])}
    assert codes(api.refused(422, "POST", f"{run}/reports", report)) == ["wrong_shape"]


def test_a_resume_may_rename_the_numbers_but_not_miscount_them(api):
    run = api.create(config(names=["a", "b"]))
    api.report(run, statistics=observations([[1, 2]]))
    statistic = api.ok("PUT", run, config(names=["ka", "V"]), mode="resume")["statistics"]["s"]
    assert (statistic["names"], statistic["value"]) == (["ka", "V"], [1, 2])
    assert codes(api.refused(422, "PUT", run, config(names=["a"]), mode="resume")) == [
        "wrong_shape"
    ]


WALK = {"operators": [{"id": "walk", "type": "random_walk"}]}


@pytest.mark.parametrize(
    ("settings", "planned"),
    [
        (config(400), 400),
        (config(400, planned_iterations=500), 500),
        (config(90_000, planned_iterations=500) | WALK, 500),
        (config(90_000) | WALK, None),
    ],
)
def test_a_fit_shows_its_iterations_against_its_plan(api, settings, planned):
    api.ok("PUT", run := f"/v1/runs/{(name := new_name())}", settings)
    api.report(run, statistics=observations([1, 2, 3]))
    for view in (api.ok("GET", run), *api.ok("GET", "/v1/runs", contains=name)["runs"]):
        assert (view["iterations"], view["planned_iterations"]) == (3, planned)


def test_a_fit_that_the_first_release_stored_is_listed_with_its_iterations(tmp_path):
    database = shutil.copy(ROOT / "tests/stored/schema-0001-format-1/gainkeeper.db", tmp_path)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("DELETE FROM operators")
    with Service(tmp_path) as service, Api(service.url) as api:
        (run,) = api.ok("GET", "/v1/runs")["runs"]
    assert (run["iterations"], run["planned_iterations"]) == (12, 1_000_000)


def test_a_sampler_has_no_iterations(api):
    view = api.validate(WALK | {"planned_steps": 100})
    assert (view["iterations"], view["planned_iterations"]) == (None, None)
