"""Nothing overwrites acknowledged work unless the caller asked for just that."""

import time

import numpy as np
import pytest

from gainkeeper import RefusedError
from gainkeeper.errors import RefusalError
from gainkeeper.runs import chains
from gainkeeper.runs.state import Chain, Run
from gainkeeper.schemas import limits
from gainkeeper.schemas.runs import Snapshot
from tests.support.api import codes, new_name, new_run_path
from tests.support.cluster import simulate_cluster

CONFIG = {"operators": [{"id": "w", "value": 1}]}
OTHER_START = {"operators": [{"id": "w", "value": 2}]}
BATCH = {"w": {"proposals": 5, "accepted": 1}}


def sample(run, steps):
    for _ in range(steps):
        run.operators["w"].record(-1, False)
    run.report()
    return run


def refused(code):
    return pytest.raises(RefusedError, match=code)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_clusters_habits_lose_and_double_no_count(service):
    seen = simulate_cluster(service, steps=300, seed=1)
    assert min(seen[what] for what in ("rejoined", "rewound", "foreign_snapshot", "find_out")) > 0


@pytest.mark.parametrize("rewind", ["own", "all"])
def test_another_runs_checkpoint_is_refused(client, rewind):
    checkpoint = sample(client.open_run(other := new_name(), CONFIG), 3).checkpoint()
    sample(client.open_run(name := new_name(), CONFIG), 50)
    with refused(f"{other}.*foreign_snapshot"):
        client.open_run(name, CONFIG, checkpoint=checkpoint, rewind=rewind)
    revision = client.get_run(name).revision
    with refused("replace=true"):
        client.put_snapshot(name, checkpoint["snapshot"], expected_revision=revision)
    assert client.get_run(name).steps == 50
    replaced = client.put_snapshot(
        name, checkpoint["snapshot"], expected_revision=revision, replace=True
    )
    assert replaced.steps == 3


def test_a_copy_takes_its_first_checkpoint_again_but_is_not_the_original(client):
    original = sample(client.open_run(new_name(), CONFIG), 3)
    checkpoint, name = original.checkpoint(), new_name()
    for _ in range(2):
        copy = sample(client.open_run(name, CONFIG, checkpoint=checkpoint), 4)
        assert client.get_run(name).steps == 7
    with refused("foreign_snapshot"):
        client.open_run(original.name, CONFIG, checkpoint=copy.checkpoint())
    with refused("foreign_snapshot"):
        client.open_run(name, CONFIG, checkpoint=sample(original, 1).checkpoint())


def test_a_checkpoint_without_an_origin_still_opens(client):
    checkpoint = (run := sample(client.open_run(new_name(), CONFIG), 3)).checkpoint()
    del checkpoint["snapshot"]["origin"], checkpoint["chain"]
    sample(run, 10)
    assert client.open_run(run.name, CONFIG, checkpoint=checkpoint).identity == run.identity
    assert client.get_run(run.name).steps == 3


def test_a_requeued_chain_rejoins_its_pool_unless_it_asks_to_rewind_all(client):
    name = new_name()
    first, second = (client.open_run(name, CONFIG, mode="either", chain=c) for c in (0, 1))
    checkpoint = sample(first, 10).checkpoint()
    sample(second, 20)
    assert "rejoined" in str(client.open_run(name, CONFIG, checkpoint=checkpoint).findings)
    assert "rejoined" in str(client.restore(name, CONFIG, checkpoint["snapshot"]).findings)
    sample(second, 1)
    assert client.get_run(name).steps == 31

    client.open_run(name, CONFIG, checkpoint=checkpoint, rewind="all")
    assert client.get_run(name).steps == 10
    with refused("writer_expired"):
        second.report()


def test_a_job_with_a_running_chains_checkpoint_does_not_rewind_that_chain(client):
    name = new_name()
    _, second = (client.open_run(name, CONFIG, mode="either", chain=c) for c in (0, 1))
    checkpoint = sample(second, 10).checkpoint()
    sample(second, 20)
    assert "rejoined" in str(client.open_run(name, CONFIG, checkpoint=checkpoint).findings)
    sample(second, 1)
    assert client.get_run(name).steps == 31


@pytest.mark.parametrize("lost", [False, True], ids=["rewound", "imported"])
def test_a_checkpoint_from_a_discarded_future_does_not_replace_a_pools_new_work(client, lost):
    name = new_name()
    first, second = (client.open_run(name, CONFIG, mode="either", chain=c) for c in (0, 1))
    early, late = sample(first, 3).checkpoint(), sample(second, 500).checkpoint()
    if lost:
        client.delete_run(name)
    sample(client.open_run(name, CONFIG, checkpoint=early, rewind="all"), 2)
    sample(client.open_run(name, CONFIG, checkpoint=late, chain=1), 1)
    client.open_run(name, CONFIG, checkpoint=late, chain=1)
    assert client.get_run(name).steps == 6


def test_a_requeued_chain_does_not_undo_its_pools_freeze(client):
    name = new_name()
    first, second = (client.open_run(name, CONFIG, mode="either", chain=c) for c in (0, 1))
    checkpoint = sample(first, 10).checkpoint()
    second.freeze()
    assert not client.open_run(name, CONFIG, checkpoint=checkpoint).operators["w"].progress.tuning


def test_a_checkpoint_holds_covariances_arrays_and_weights(client):
    config = {
        "schedule": {"tune_weights": True},
        "quantities": [{"id": "x"}],
        "operators": [
            {"id": "walk", "type": "random_walk", "dimension": 2, "covariance": "dense"},
            {"id": "each", "type": "random_walk", "size": 3},
        ],
    }
    noise = np.random.default_rng(0)

    def step(run, times):
        weights = run.watch(lambda: [noise.normal()])
        for _ in range(times):
            if (operator := weights.pick()).id == "walk":
                operator.record(-1.5, False, draw=noise.normal(size=2))
            else:
                operator.record(-noise.exponential(size=3))
        run.report()
        return run

    name = new_name()
    checkpoint = step(client.open_run(name, config), 1100).checkpoint()
    saved = checkpoint["snapshot"]
    assert saved["weights"]["steps"] and saved["operators"]["walk"]["covariance"]["version"]
    step(client.open_run(name, config, checkpoint=checkpoint), 1100)
    client.open_run(name, config, checkpoint=checkpoint)
    assert client.get_snapshot(name) == saved

    step(client.open_run(name, config, mode="resume", chain=1), 1100)
    pooled = client.get_snapshot(name)
    rejoined = client.open_run(name, config, checkpoint=checkpoint)
    assert client.get_snapshot(name) == pooled
    assert rejoined.operators["walk"].factor.tolist() == (
        client.get_run(name).operators["walk"].covariance.factor
    )


def test_a_lone_chain_is_rewound_also_under_a_new_job_id(client):
    checkpoint = (run := sample(client.open_run(new_name(), CONFIG, chain=7), 3)).checkpoint()
    sample(run, 10)
    client.open_run(run.name, CONFIG, chain=8, checkpoint=checkpoint)
    view = client.get_run(run.name)
    assert (view.steps, list(view.chains)) == (3, ["8"])

    run = client.open_run(run.name, CONFIG, chain=8, checkpoint=checkpoint)
    saves = {3: run.checkpoint(), 7: sample(run, 4).checkpoint()}
    for steps in (7, 3, 7):
        sample(client.open_run(run.name, CONFIG, chain=8, checkpoint=saves[steps]), 1)
        assert client.get_run(run.name).steps == steps + 1


def test_nothing_of_a_deleted_run_acts_on_the_next_of_its_name(client):
    old = client.open_run(name := new_name(), CONFIG)
    revision = client.get_run(name).revision
    client.delete_run(name)
    client.open_run(name, CONFIG)
    before = client.get_run(name)
    for act in (old.checkpoint, old.freeze, lambda: client.delete_run(name, identity=old.identity)):
        with refused("run_replaced"):
            act()
    with refused("revision_conflict"):
        client.put_snapshot(name, {"format": 1}, expected_revision=revision)
    assert client.get_run(name) == before


def test_create_replaces_a_run_only_if_nothing_is_lost(api):
    pilot, frozen, started, imported = (
        *(api.create(CONFIG) for _ in range(2)),
        new_run_path(),
        new_run_path(),
    )
    api.report(pilot, operators=BATCH)
    api.ok("POST", f"{frozen}/freeze", {})
    for _ in range(2):  # Chains that start together send the same request.
        api.ok("PUT", started, CONFIG, start_from=pilot.rpartition("/")[2])
    api.ok("PUT", f"{imported}/snapshot", api.snapshot(api.create(OTHER_START)))
    for run in (frozen, started, imported):
        assert codes(api.refused(409, "PUT", run, CONFIG)) == ["run_exists"]
    assert api.ok("PUT", api.create(CONFIG), OTHER_START)["operators"]["w"]["value"] == 2


def test_the_longest_idle_chain_gives_up_its_place():
    now = time.time()
    live = {str(index): Chain(str(index), "{}", seen_at=now) for index in range(limits.CHAINS)}
    run = Run("full", 1, Snapshot(format=1), live)
    with pytest.raises(RefusalError, match="silent for 300 seconds"):
        chains.open_chain("full", "new", "token", run)
    live["7"], live["9"] = Chain("7", "{}", seen_at=now - 400), Chain("9", "{}", seen_at=now - 350)
    opened = chains.open_chain("full", "new", "token", run).run
    assert opened.chains.keys() ^ live.keys() == {"7", "new"}
