from itertools import pairwise
from math import exp, inf

import numpy as np
import pytest

from gainkeeper.numerics.thinning import slot
from tests.support.api import Api, codes

MEAN = {"statistics": [{"id": "s", "gain": {"kind": "power", "exponent": 1}}]}


def walk(**more):
    return {"operators": [{"id": "walk", "value": 1, "gain_exponent": 1, **more}]}


def history(api, run, **query):
    return api.ok("GET", f"{run}/history", **{"points": 4000} | query)


def trace(api, run):
    found = history(api, run)
    (only,) = (found["operators"] | found["statistics"]).values()
    return {name: column for name, column in only.items() if name != "revision"}


def observe(api, run, first, observations):
    api.report(run, statistics={"s": {"iteration": first, "observations": list(observations)}})


def proposals(count, seed=0):
    accepted = (np.random.default_rng(seed).random(count) < 0.3).tolist()
    return [("walk", flag, 0 if flag else -inf) for flag in accepted]


def rewind(api, run, snapshot):
    api.ok("PUT", f"{run}/snapshot", snapshot, expected_revision=api.ok("GET", run)["revision"])


def test_a_trace_holds_value_gain_and_acceptance(api):
    run = api.create(walk(target_acceptance=0.5))
    api.replay(run, [("walk", True, 0), ("walk", False, -inf)])
    found = trace(api, run)
    assert (found["count"], found["acceptance"]) == ([0, 1, 2], [None, 1, 0])
    assert found["gain"] == pytest.approx([1 / 2, 1 / 3, 1 / 4])
    assert np.ravel(found["value"]) == pytest.approx([1, exp(1 / 4), exp(1 / 4 - 1 / 6)])


def test_a_long_trace_is_thinned_to_true_points_without_wide_gaps(api):
    run = api.create(MEAN)
    observe(api, run, 1, range(1, 20_001))
    found = trace(api, run)
    counts = found["count"]
    assert counts[:128] == list(range(128)) and counts[-1] == 20_000 and len(counts) < 610
    assert all(later - earlier <= 1 + earlier / 60 for earlier, later in pairwise(counts))
    assert np.ravel(found["value"][1:]) == pytest.approx((np.array(counts[1:]) + 1) / 2)


def test_a_trace_stays_bounded_up_to_the_largest_count(api):
    run, made = api.create(walk()), 0
    for goal in np.geomspace(1, 2**53 - 2, 120).astype(int).tolist():
        api.report(run, operators={"walk": {"proposals": goal - made, "accepted": 0}})
        made = goal
    for _ in range(5):
        api.report(run, operators={"walk": {"proposals": 0, "accepted": 0}})
    counts = trace(api, run)["count"]
    assert counts == sorted(set(counts)) and len(counts) <= 121 and counts[-1] == made
    assert slot(2**53 - 1) < 3_100


def test_small_reports_within_one_slot_store_no_points(api):
    run = api.create(walk())
    for count in (10**9, *[1] * 20):
        api.report(run, operators={"walk": {"proposals": count, "accepted": 0}})
    assert trace(api, run)["count"] == [0, 10**9, 10**9 + 20]


def test_fewer_points_keep_both_ends_and_the_acceptance_between_them(api):
    run, rows = api.create(walk()), proposals(1000)
    api.replay(run, rows)
    found = history(api, run, points=7)["operators"]["walk"]
    assert len(found["count"]) == 7 and found["count"][::6] == [0, 1000]
    expected = [np.mean([row[1] for row in rows[a:b]]) for a, b in pairwise(found["count"])]
    assert found["acceptance"][1:] == pytest.approx(expected)


def test_a_replay_leaves_one_trace_however_it_is_cut(api):
    config, rows = walk() | {"schedule": {"auto_optimize_delay": 150}}, proposals(1000)
    whole, cut = api.create(config), api.create(config)
    api.replay(whole, rows)
    for first, end in pairwise([0, 1, 150, 257, 258, 999, 1000]):
        api.replay(cut, rows[first:end])
    found = trace(api, whole)
    assert found == trace(api, cut)
    assert found["gain"][:100] == [None] * 100 and found["value"][:100] == [[1]] * 100


def test_a_rewind_forgets_the_abandoned_future(restartable):
    with Api(restartable.url) as api:
        run, unbroken = api.create(MEAN), api.create(MEAN)
        observe(api, unbroken, 1, range(900))
        observe(api, run, 1, range(512))
        saved, then = api.snapshot(run), trace(api, run)
        observe(api, run, 513, [1e9] * 2000)
        rewind(api, run, saved)
        assert trace(api, run) == then
        observe(api, run, 513, range(512, 900))
        assert trace(api, run) == trace(api, unbroken)
        assert [event["kind"] for event in history(api, run)["events"]] == ["created", "rewound"]


@pytest.mark.parametrize("saved_at", [300, 301, 302, 303])
def test_a_run_goes_on_from_a_rewind_to_the_middle_of_a_slot(api, saved_at):
    run, rows = api.create(walk()), proposals(400)
    api.replay(run, rows[:saved_at])
    saved = api.snapshot(run)
    api.replay(run, proposals(200, seed=1))
    rewind(api, run, saved)
    api.replay(run, rows[saved_at:])
    found = trace(api, run)
    assert saved_at in found["count"] and found["count"] == sorted(set(found["count"]))
    assert found["accepted"] == [sum(row[1] for row in rows[:count]) for count in found["count"]]


def test_a_switch_keeps_the_past_and_shows_where_the_gain_changed(api):
    run = api.create(walk())
    api.replay(run, proposals(99))
    api.ok("PUT", run, walk(gain_exponent=0.6), mode="resume", on_change="switch")
    api.replay(run, proposals(1))
    found = history(api, run)
    walked, event = found["operators"]["walk"], found["events"][-1]
    assert walked["gain"][98:] == pytest.approx([1 / 100, 101**-0.6, 102**-0.6])
    assert (event["kind"], event["revision"]) == ("switched", walked["revision"][99])


def test_a_dropped_part_takes_its_trace_with_it(api):
    run = api.create(MEAN)
    observe(api, run, 1, [1, 2, 3])
    for config in (walk(), MEAN):
        api.ok("PUT", run, config, mode="resume", on_change="switch")
    assert trace(api, run)["count"] == [0]


def test_an_imported_run_starts_its_trace_at_the_import(api):
    run = api.create(MEAN)
    observe(api, run, 1, range(50))
    api.ok("PUT", f"{run}-copy/snapshot", api.snapshot(run))
    assert trace(api, f"{run}-copy")["count"] == [50]


def test_only_the_last_events_and_the_first_numbers_are_kept(api):
    run = api.create(MEAN)
    observe(api, run, 1, [list(range(40))])
    for _ in range(201):
        revision = api.ok("PUT", run, MEAN, mode="resume")["revision"]
    events = history(api, run)["events"]
    assert [event["revision"] for event in events] == list(range(revision - 199, revision + 1))
    assert trace(api, run)["value"][-1] == list(range(16))


def test_one_part_can_be_asked_for(api):
    run = api.create(walk() | MEAN)
    found = history(api, run, section="statistics", id="s")
    assert (list(found["statistics"]), found["operators"]) == (["s"], {})
    assert codes(api.refused(422, "GET", f"{run}/history", id="wlak")) == ["unknown_operator"]
