"""The Python client and the example, against a real service."""

import subprocess

import pytest

from examples.weights import CONFIG, sample
from gainkeeper import GainkeeperError
from tests.support.api import new_name
from tests.support.service import COMMAND, environment


@pytest.fixture(scope="module")
def ridge(client):
    name = new_name()
    return name, sample(client, name, steps=45_000)


def test_the_one_operator_that_moves_along_the_ridge_gets_the_weight(ridge):
    _, weights = ridge
    assert weights.probabilities["ridge"] > 0.2 and weights.speedup > 10
    # Moves along the ridge are 1% of 45,000 as declared, and need 4 each for an effective sample.
    assert weights.quantities["a"].ess > 10 * 450 / 4
    assert weights.steps == 44_999


def test_show_gives_the_weights_and_the_time_left(ridge, service):
    command = [COMMAND, "show", ridge[0]]
    printed = subprocess.check_output(command, env=environment(url=service.url), text=True)
    rows = [line.split() for line in printed.splitlines()]
    assert ["ridge", "0.0099", f"{ridge[1].probabilities['ridge']:.4f}"] in rows
    assert ["a", f"{ridge[1].quantities['a'].ess:,.0f}", "reached"] in rows


def test_a_chain_goes_on_from_its_checkpoint_with_the_weights_and_can_freeze_them(client, ridge):
    name, tuned = ridge
    with client.open_run(name, CONFIG, mode="resume") as run:
        checkpoint = run.checkpoint()
    client.delete_run(name)
    with client.open_run(name, CONFIG, mode="resume", checkpoint=checkpoint) as run:
        weights = run.watch(lambda: [0, 0, 0, 0])
        run.freeze(weights=True)
        picked = [weights.pick().id for _ in range(1000)]
    assert not weights.progress.tuning and run.operators["a"].progress.tuning
    for key, probability in tuned.probabilities.items():
        assert picked.count(key) == pytest.approx(1000 * probability, abs=5)


def test_misuse_is_named(client):
    plain = client.open_run(new_name(), {"operators": [{"id": "a"}]}, mode="create")
    with plain, pytest.raises(GainkeeperError, match="tune_weights"):
        plain.watch(list)
    tuned = client.open_run(new_name(), CONFIG, mode="create")
    with tuned, pytest.raises(GainkeeperError, match="1 numbers for 4"):
        tuned.watch(lambda: [1]).pick()
