"""One suite for SQLite and PostgreSQL."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import create_engine, text

from gainkeeper.store.tables import metadata
from tests.support.api import Api, codes, new_name, new_run_path
from tests.support.service import Service

PHASES = [
    {"steps": 7, "gain": {"kind": "constant", "value": 1}},
    {"gain": {"kind": "power", "exponent": 0.7}},
]
MIXED = {
    "schedule": {"auto_optimize_delay": 25, "tune_until": 280},
    "operators": [
        {"id": "slide", "type": "SubtreeSlide"},
        {"id": "scaler", "type": "beast.evolution.operators.ScaleOperator", "tune_until": 30},
        {"id": "phased", "value": 3, "gain": {"kind": "piecewise", "phases": PHASES}, "upper": 4},
        {"id": "dual", "type": "hmc", "gain": {"kind": "dual_averaging"}},
        {"id": "counted"},
    ],
    "statistics": [{"id": "s", "gain": {"kind": "piecewise", "phases": PHASES}, "average_from": 9}],
    "covariances": [{"id": "c", "dimension": 2, "gain": {"kind": "power", "exponent": 1}}],
}
ROWS = 300


@pytest.fixture(scope="module")
def stored(restartable):
    with Api(restartable.url) as api:
        yield api


@pytest.fixture
def database(restartable):
    engine = create_engine(restartable.settings["database_url"])
    with engine.connect() as connection:
        yield connection
    engine.dispose()


def random_record(seed):
    rng, ids = random.Random(seed), [operator["id"] for operator in MIXED["operators"]]
    return [
        (rng.choice(ids), rng.random() < 0.4, rng.choice([None, -math.inf, 1, -rng.expovariate(1)]))
        for _ in range(ROWS)
    ]


def feed(api, run, record, first, end, *, retry=False):
    """Replay some rows of the record, and report numbers made from them to the other parts."""
    writer = api.ok("PUT", f"{run}/chains/0")["writer"]
    pairs = [[math.sin(row), math.cos(row**2)] for row in range(first, end)]
    parts = {
        "statistics": {"s": {"iteration": first + 1, "observations": pairs}},
        "covariances": {"c": {"draws": pairs}},
    }
    for _ in range(1 + retry):
        api.replay(run, record[first:end], writer=writer, sequence=1)
    for _ in range(1 + retry):
        api.report(run, writer=writer, sequence=2, **parts)


def progress(api, run):
    return api.snapshot(run) | {"reports": None}


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    cuts=st.dictionaries(
        st.integers(1, ROWS - 1), st.sampled_from(["retry", "resume", "move", "rewind"]), max_size=6
    ),
)
def test_any_cutting_of_a_record_gives_the_same_bits(stored, seed, cuts):
    record = random_record(seed)
    whole, run = stored.create(MIXED), stored.create(MIXED)
    feed(stored, whole, record, 0, ROWS)

    for first, end in pairwise([0, *sorted(cuts), ROWS]):
        saved = stored.snapshot(run)
        if cuts.get(first) == "resume":
            stored.ok("PUT", run, MIXED, mode="resume")
        elif cuts.get(first) == "move":
            stored.ok("PUT", f"{(run := new_run_path())}/snapshot", saved)
        elif cuts.get(first) == "rewind":
            feed(stored, run, random_record(seed + 1), first, ROWS)
            revision = stored.ok("GET", run)["revision"]
            stored.ok("PUT", f"{run}/snapshot", saved, expected_revision=revision)
        feed(stored, run, record, first, end, retry=cuts.get(first) == "retry")
    assert progress(stored, run) == progress(stored, whole)


def test_kills_between_requests_change_no_bit(restartable, stored):
    """Each kill falls between requests of several runs, all cut in different places."""
    record, rng = random_record(0), random.Random(0)
    whole = stored.create(MIXED)
    feed(stored, whole, record, 0, ROWS)
    cuts = {
        stored.create(MIXED): [0, *sorted(rng.sample(range(1, ROWS), 2)), ROWS] for _ in range(8)
    }
    for piece in range(3):
        if piece:
            restartable.restart()
        for run, ends in cuts.items():
            feed(stored, run, record, *ends[piece : piece + 2])
    assert all(progress(stored, run) == progress(stored, whole) for run in cuts)


def test_everything_survives_a_kill(restartable, stored):
    """With the case from AdaptiveMCMC.jl, where a resume restarted the gain at 0.632878."""
    awkward = [5e-324, 1.7976931348623157e308, 0.1 + 0.2, -1e-310]
    config = {
        "operators": [{"id": "z", "value": 0.1 + 0.7, "gain_exponent": 0.66}, {"id": "a"}],
        "statistics": [{"id": "s", "gain": {"kind": "power", "exponent": 1}, "start": awkward}],
    }
    run = stored.create(config)
    report = {
        "writer": stored.ok("PUT", f"{run}/chains/0")["writer"],
        "sequence": 1,
        "operators": {
            "z": {"proposals": 199, "accepted": 50},
            "a": {"proposals": 2**53 - 200, "accepted": 1},
        },
    }
    answer = stored.report(run, **report)
    before = [stored.send("GET", run + part).content for part in ("", "/snapshot", "/history")]
    restartable.restart()
    assert [
        stored.send("GET", run + part).content for part in ("", "/snapshot", "/history")
    ] == before
    assert stored.report(run, **report) == answer
    resumed = stored.ok("PUT", run, config, mode="resume")
    assert resumed["statistics"]["s"]["value"] == awkward
    assert resumed["operators"]["z"]["next_gain"] == pytest.approx(0.030192, abs=1e-6)


def test_a_trace_comes_back_in_order_and_with_every_bit(stored):
    run = stored.create({"operators": [{"id": "x", "value": 0.1 + 0.2, "gain_exponent": 0.7}]})
    shown = [stored.ok("GET", run)["operators"]["x"]]
    for index in range(12):
        counts = {"x": {"proposals": 1, "accepted": index % 2}}
        shown.append(stored.report(run, operators=counts)["operators"]["x"])
    trace = stored.ok("GET", f"{run}/history")["operators"]["x"]
    assert trace["count"] == list(range(13))
    assert trace["gain"] == [operator["next_gain"] for operator in shown]
    assert trace["value"] == [[operator["value"]] for operator in shown]


def test_an_operators_row_holds_its_counts_and_its_exponent(stored, database):
    run = stored.create({"operators": [{"id": "slide", "type": "SubtreeSlide"}]})
    shown = stored.report(run, operators={"slide": {"proposals": 7, "accepted": 2}})
    query = "SELECT proposals, accepted, value, gain_exponent FROM operators WHERE run = :name"
    row = database.execute(text(query), {"name": shown["name"]}).one()
    assert tuple(row) == (7, 2, shown["operators"]["slide"]["value"], 0.6)


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    assert compare_metadata(MigrationContext.configure(database), metadata) == []


def test_32_clients_on_two_processes_lose_no_count(restartable, stored, tmp_path):
    run = stored.create({"operators": [{"id": "x", "type": "random_walk"}]})

    def sample(url, chain):
        with Api(url) as api:
            writer = api.ok("PUT", f"{run}/chains/{chain}")["writer"]
            for sequence in range(1, 21):
                counts = {"x": {"proposals": 3, "accepted": 1}}
                api.report(run, writer=writer, sequence=sequence, operators=counts)
                # A refusal must not take the rest of its commit with it.
                api.refused(422, "POST", f"{run}/reports", {"operators": {"y": counts["x"]}})
            api.replay(run, [("x", True, 0)])

    second = Service(tmp_path, database_url=restartable.settings["database_url"])
    with second, ThreadPoolExecutor(32) as pool:
        list(pool.map(sample, [restartable.url, second.url] * 16, range(32)))
    shown = stored.ok("GET", run)["operators"]["x"]
    assert (shown["proposals"], shown["accepted"]) == (32 * 61, 32 * 21)


def test_runs_are_listed_by_name_in_pages(stored):
    prefix = f"~{new_name()}"
    names = [f"{prefix} {suffix}" for suffix in ("B", "a", "b", "z", "é")]
    for name in reversed(names):
        stored.ok("PUT", f"/v1/runs/{name}", {})
    first = stored.ok("GET", "/v1/runs", after=prefix, limit=3)
    second = stored.ok("GET", "/v1/runs", after=first["next"], limit=2)
    assert [run["name"] for run in first["runs"] + second["runs"]] == names


def test_runs_are_found_by_a_part_of_their_name_taken_as_text(stored):
    prefix = new_name()
    for suffix in ("Gene_1", "gene_2", "gene-3", "x"):
        stored.ok("PUT", f"/v1/runs/~{prefix}{suffix}", {})
    found = stored.ok("GET", "/v1/runs", contains=f"{prefix}GENE_")["runs"]
    assert [run["name"][-6:] for run in found] == ["Gene_1", "gene_2"]


def test_the_filter_ignores_case_in_any_script(stored):
    prefix = new_name()
    for name in ("Étude", "e\u0301tude", "etude", "ΔΈΝΤΡΟ"):
        stored.ok("PUT", f"/v1/runs/~{prefix}{name}", {})
    for part, matches in (("éTUDE", 2), ("δέντρο", 1)):
        assert len(stored.ok("GET", "/v1/runs", contains=prefix + part)["runs"]) == matches


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_follow_any_order(stored, order):
    prefix, steps = new_name(), {"a": 30, "b": 10, "c": 30, "d": 20}
    for name in "cadb":
        config = {"operators": [{"id": "w"}], "planned_steps": 1000 if name == "c" else 100}
        stored.ok("PUT", run := f"/v1/runs/~{prefix}{name}", config)
        stored.report(run, operators={"w": {"proposals": steps[name], "accepted": 0}})
    orders = {"name": "abcd", "steps": "bdac", "progress": "cbda", "updated_at": "cadb"}
    for sort, expected in orders.items():
        query, found = {"contains": prefix, "sort": sort, "order": order, "limit": 1}, ""
        while query.get("after", True):
            page = stored.ok("GET", "/v1/runs", **query)
            found, query["after"] = found + page["runs"][0]["name"][-1], page["next"]
        assert found == (expected if order == "asc" else expected[::-1])
    stored.refused(422, "GET", "/v1/runs", sort="steps", after="a")


def test_a_deleted_run_leaves_no_row_and_its_name_starts_afresh(stored, database):
    run = stored.create(MIXED)
    feed(stored, run, random_record(0), 0, ROWS)
    stored.ok("DELETE", run)
    assert codes(stored.refused(404, "DELETE", run)) == ["run_not_found"]
    for table in metadata.sorted_tables:
        owned = table.select().where(table.c[0] == run.rpartition("/")[2])
        assert database.execute(owned).all() == []
    assert stored.ok("PUT", run, MIXED)["steps"] == 0


def test_events_are_bounded(stored):
    run = stored.create({})
    for _ in range(205):
        stored.ok("PUT", run, {}, mode="resume")
    events = stored.ok("GET", f"{run}/history")["events"]
    assert [event["revision"] for event in events] == list(range(7, 207))
