"""Operators that own their covariance."""

import json

import numpy as np
import pytest

from gainkeeper import Client
from tests.support.api import codes, new_name, new_run_path, places
from tests.support.walks import axis_ratio, hamiltonian_step, regression, ridge, walk_step


def owner(dimension, type="random_walk", covariance="dense", **settings):
    operator = {"id": "w", "type": type, "dimension": dimension, "covariance": covariance}
    return {"operators": [operator | settings]}


def sample(operator, target, x, random, steps, advance=walk_step):
    return np.array([x := advance(operator, target, x, random) for _ in range(steps)])


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_learns_a_real_posterior_from_a_random_start(client, seed):
    random, target = np.random.default_rng(seed), regression("kidiq")
    with client.open_run(new_name(), owner(5)) as run:
        w = run.operators["w"]
        x = sample(w, target, random.uniform(-2, 2, 5), random, 2000)[-1]
        assert axis_ratio(w.factor, target.covariance) < 1.5
        draws = sample(w, target, x, random, 5000)
    assert np.abs(target.whitened(draws.mean(axis=0))).max() < 0.35
    np.testing.assert_allclose(draws.var(axis=0), np.diag(target.covariance), rtol=0.35)
    assert client.diagnostics(run.name).findings == []


@pytest.mark.parametrize("form", ["dense", "diagonal"])
def test_other_operators_may_move_some_of_its_coordinates(client, form):
    random, target = np.random.default_rng(2), ridge(8, narrowest=0.03 if form == "dense" else 1)
    precision, x = np.linalg.inv(target.covariance), target.draws(1, random)[0]
    start = np.full(8, 1e4) if form == "diagonal" else 1e4 * np.eye(8)
    with client.open_run(new_name(), owner(8, covariance=form, covariance_start=start)) as run:
        w = run.operators["w"]
        for _ in range(4000):
            for j in (0, 1):  # Gibbs steps.
                x[j] += (random.normal() * precision[j, j] ** 0.5 - precision[j] @ x) / precision[
                    j, j
                ]
            x = walk_step(w, target, x, random)
    assert axis_ratio(w.factor @ np.eye(8), target.covariance) < 2


def test_a_coordinate_that_never_moves_keeps_its_width(client):
    path = np.random.default_rng(0).normal(size=2000).cumsum()
    with client.open_run(new_name(), owner(2, covariance_start=[[1, 0], [0, 9]])) as run:
        for x in path:
            run.operators["w"].record(np.log(0.35), True, draw=[x, 5])
    assert run.operators["w"].factor[1] == pytest.approx([0, 3])


def test_a_steep_start_does_not_throw_a_walk_far_out(client):
    """From this start a step that grew at once took 30,000 proposals to come back."""
    random, target = np.random.default_rng([1000, 1]), regression("diamonds")
    x = np.random.default_rng([1000, 0]).uniform(-2, 2, 26)
    slacks = random.exponential(size=30_000)
    with client.open_run(new_name(), owner(26)) as run:
        w = run.operators["w"]
        for slack in slacks[:5000]:
            y = x + w.value * (w.factor @ random.normal(size=26))
            log_alpha = (height := target.log_density(y)) - target.log_density(x)
            x = y if log_alpha > -slack else x
            w.record(log_alpha, x is y, draw=x, proposal=y, log_density=height)
    assert np.abs(target.whitened(x)).max() < 5
    assert axis_ratio(w.factor, target.covariance) < 2.5


def test_a_warm_up_that_ends_in_the_burn_in_is_named(client):
    random = np.random.default_rng(0)
    with client.open_run(new_name(), owner(5, tune_until=150)) as run:
        sample(run.operators["w"], regression("kidiq"), random.uniform(-2, 2, 5), random, 150)
    assert "covariance_unsettled" in [f.code for f in client.diagnostics(run.name).findings]


@pytest.mark.parametrize("gain", [None, {"kind": "dual_averaging"}])
def test_gradients_give_a_normals_covariance_exactly(client, gain):
    random, target = np.random.default_rng(0), ridge(8)
    with client.open_run(new_name(), owner(8, "nuts", tune_until=200, gain=gain)) as run:
        w = run.operators["w"]
        sample(w, target, random.uniform(-2, 2, 8), random, 200, hamiltonian_step)
        assert not w.tuning and run.calls <= (200 if gain else 60)
    assert axis_ratio(w.factor, target.covariance) < 1.02
    assert 0.5 < w.value < 1.3


def test_a_diagonal_factor_multiplies_as_a_matrix(client):
    config = owner(2, covariance="diagonal", covariance_start=[4, 9])
    with client.open_run(new_name(), config) as run:
        factor, z = run.operators["w"].factor, np.array([1.0, 10.0])
    for jump in (2 * (factor @ z), 2 * factor @ z, np.float64(2) * factor @ z, 2 * factor * z):
        assert (type(jump), jump.tolist()) == (np.ndarray, [4, 60])
    assert (factor @ factor.T).tolist() == [4, 9]
    assert (np.ones((3, 2)) @ factor.T).tolist() == [[2, 3]] * 3


@pytest.mark.parametrize(("dimension", "form"), [(100_000, "diagonal"), (500, "dense")])
def test_the_largest_covariance_is_tuned_saved_and_started_from(client, dimension, form):
    random, widths = np.random.default_rng(0), np.geomspace(1e-3, 1e3, dimension)
    config = owner(dimension, "nuts", form)
    with client.open_run(new_name(), config) as run:
        w = run.operators["w"]
        for z in random.normal(size=(5, dimension)):
            w.record(np.log(0.8), draw=widths * z, gradient=-z / widths)
        checkpoint = run.checkpoint()
    learnt = w.factor @ np.ones(dimension)
    np.testing.assert_allclose(learnt, widths, rtol=1e-9 if form == "diagonal" else 0.01)
    client.put_snapshot(new_name(), checkpoint["snapshot"])
    with client.open_run(new_name(), config, start_from=run.name) as later:
        np.testing.assert_allclose(later.operators["w"].factor @ np.ones(dimension), learnt)


@pytest.mark.parametrize("ending", ["tune_until", "freeze"])
def test_pooled_chains_end_with_one_kernel(client, ending):
    random, target, name = np.random.default_rng(0), regression("kidiq"), new_name()
    config = owner(5, tune_until=6000 if ending == "tune_until" else None)
    runs = [client.open_run(name, config, mode="either", chain=c) for c in range(3)]
    walks, states = [run.operators["w"] for run in runs], random.uniform(-2, 2, (3, 5))
    for step in range(2400):
        states = [walk_step(w, target, x, random) for w, x in zip(walks, states, strict=True)]
        if (step, ending) == (2000, "freeze"):
            runs[0].freeze()
    assert not any(w.tuning for w in walks)
    assert len({(w.value, w.factor.tobytes()) for w in walks}) == 1
    assert axis_ratio(walks[0].factor, target.covariance) < 1.5
    assert 0.7 < walks[0].value < 1.7  # About 2.38 / √5.


@pytest.mark.parametrize(
    ("type", "advance", "steps"), [("random_walk", walk_step, 500), ("nuts", hamiltonian_step, 73)]
)
def test_a_kill_in_mid_warm_up_resumes_to_identical_results(restartable, type, advance, steps):
    target, config = regression("kidiq"), owner(5, type)

    def first_part(client, name):
        random, run = np.random.default_rng(1), client.open_run(name, config)
        x = sample(run.operators["w"], target, random.uniform(-2, 2, 5), random, steps, advance)[-1]
        return run, x

    def second_part(run, x):
        return sample(run.operators["w"], target, x, np.random.default_rng(2), steps, advance)

    with Client(restartable.url) as client:
        unbroken = second_part(*first_part(client, new_name()))
        run, x = first_part(client, new_name())
        saved = json.dumps(run.checkpoint(), allow_nan=False)
        assert json.loads(saved)["operators"]["w"]["kept"]
        sample(run.operators["w"], target, x, np.random.default_rng(3), 20, advance)
        restartable.restart()
        resumed = client.open_run(run.name, config, checkpoint=json.loads(saved))
        assert (second_part(resumed, x) == unbroken).all()


def test_a_pilot_gives_its_factor_and_another_dimension_is_a_change(api):
    pilot = api.create(owner(2, covariance_start=[[4, 2], [2, 10]], value=0.5))
    opened = api.ok("PUT", new_run_path(), owner(2), start_from=pilot.rpartition("/")[2])
    shown = opened["operators"]["w"]
    np.testing.assert_allclose(shown["covariance"]["factor"], [[2, 0], [1, 3]])
    assert shown["value"] == 0.5
    findings = api.refused(409, "PUT", pilot, owner(2, covariance="diagonal"), mode="resume")
    assert codes(findings) == ["setting_changed"]


def test_draws_may_be_sent_as_plain_lists(api):
    run, target = api.create(owner(3, "nuts")), ridge(3)
    draws = target.draws(2000, np.random.default_rng(0))
    report = {"proposals": 2000, "mean_acceptance": 0.8, "covariance": {"draws": draws.tolist()}}
    shown = api.report(run, operators={"w": report})["operators"]["w"]
    assert shown["accepted"] == 1600
    assert axis_ratio(np.array(shown["covariance"]["factor"]), target.covariance) < 1.15


@pytest.mark.parametrize(
    ("operator", "place"),
    [
        ({"type": "nuts", "covariance": "dense"}, ("missing_field", "dimension")),
        (
            {"type": "nuts", "dimension": 501, "covariance": "dense"},
            ("limit_exceeded", "dimension"),
        ),
        ({"value": 1, "covariance": "dense"}, ("setting_does_not_apply", "covariance")),
        ({"type": "hmc", "covariance_start": [1]}, ("missing_field", "covariance")),
        (owner(2, covariance_start=[1, 1])["operators"][0], ("wrong_shape", "covariance_start")),
        (owner(2, size=3)["operators"][0], ("setting_does_not_apply", "size")),
        (owner(2, scale="identity")["operators"][0], ("setting_does_not_apply", "scale")),
    ],
)
def test_a_bad_setting_is_named(api, operator, place):
    findings = api.refused(422, "POST", "/v1/validate", {"operators": [operator | {"id": "w"}]})
    assert places(findings) == {(place[0], f"operators[0].{place[1]}")}


@pytest.mark.parametrize(
    ("learnt", "place"),
    [
        ({"draws": [[1, 2, 3]]}, ("wrong_shape", "draws")),
        ({"draws": {"float64": "AAAAAAAAAAA="}}, ("wrong_shape", "draws.float64")),
        ({"draws": [[1, 2]], "gradients": [[1, 2]] * 2}, ("wrong_shape", "gradients")),
        ({"draws": [[1, 2]] * 3, "chains": 2}, ("wrong_shape", "chains")),
        ({"draws": [[1, 2]], "proposed": [[1, 2]]}, ("wrong_shape", "log_densities")),
        ({"draws": [[1e200, 0], [-1e200, 0]]}, ("overflow", "draws")),
    ],
)
def test_bad_draws_are_named_and_change_nothing(api, learnt, place):
    run = api.create(owner(2))
    before = api.snapshot(run)
    report = {"operators": {"w": {"proposals": 1, "accepted": 1, "covariance": learnt}}}
    findings = api.refused(422, "POST", f"{run}/reports", report)
    assert places(findings) == {(place[0], f"operators.w.covariance.{place[1]}")}
    assert api.snapshot(run) == before


def test_the_client_names_the_shape_that_it_needs(client):
    with client.open_run(new_name(), owner(3)) as run:
        for draw in (None, [1, 2], np.zeros((1, 3))):
            with pytest.raises(ValueError, match=r"`draw` with the shape \(3,\)"):
                run.operators["w"].record(-1.0, False, draw=draw)
    assert client.get_run(run.name).steps == 0


@pytest.mark.parametrize("type", ["random_walk", "nuts"])
def test_failed_evaluations_and_a_fixed_coordinate_leave_a_usable_factor(client, type):
    random = np.random.default_rng(0)
    with client.open_run(new_name(), owner(3, type)) as run:
        w = run.operators["w"]
        for step, x in enumerate(random.normal(size=(300, 3)) * [1, 100, 0]):
            failure = [0, np.nan, -np.inf, 1e300][step % 7 * (step % 7 < 4)]
            data = {"gradient": failure - x / [1, 1e4, 1]} if type == "nuts" else {}
            height = failure - (x[0] ** 2 + x[1] ** 2 / 1e4) / 2
            w.record(-0.5, True, draw=x, proposal=x, log_density=height, **data)
    np.testing.assert_allclose(np.diag(w.factor)[:2], [1, 100], rtol=0.5)
    assert np.isfinite(w.factor).all() and w.factor[2, 2] > 1e-20


def test_a_damaged_covariance_in_a_snapshot_is_refused(api):
    snapshot = api.snapshot(api.create(owner(1)))
    for damaged in ("AAAAAAAAAAA=", "AAAA"):
        snapshot["operators"]["w"]["covariance"]["factor"]["float64"] = damaged
        (finding,) = api.refused(422, "PUT", f"{new_run_path()}/snapshot", snapshot)
        assert finding["path"].startswith("operators.w.covariance")
