"""Adapted proposal covariances."""

import numpy as np
import pytest

from tests.support.api import codes, new_name, places
from tests.support.gains import constant, piecewise, power
from tests.support.walks import axis_ratio, regression, ridge

AUTO = {"kind": "auto"}


def adapted(api, draws, **settings):
    run = api.create({"covariances": [{"id": "c", "dimension": len(draws[0])} | settings]})
    api.report(run, covariances={"c": {"draws": np.asarray(draws, dtype=float).tolist()}})
    return {key: np.array(part) for key, part in api.ok("GET", run)["covariances"]["c"].items()}


def correlated(rows):
    mixing = np.array([[1e-6, 0, 0], [3, 1, 0], [1e6, -2e6, 5e5]])
    return 7 + np.random.default_rng(0).normal(size=(rows, 3)) @ mixing.T


def test_the_gain_one_over_k_gives_the_sample_covariance(api):
    draws = correlated(5000)
    shown, expected = adapted(api, draws, gain=power(1)), np.cov(draws.T, bias=True)
    np.testing.assert_allclose(shown["mean"], draws.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(shown["covariance"], expected, rtol=1e-6)
    # The identity that it started from is wrong by 1e12 either way, and no longer matters.
    np.testing.assert_allclose(shown["factor"] @ shown["factor"].T, expected, rtol=0.03)
    assert not np.triu(shown["factor"], 1).any()


def test_a_diagonal_one_gives_the_variances(api):
    draws = correlated(5000)
    shown = adapted(api, draws, form="diagonal", gain=power(1))
    np.testing.assert_allclose(shown["covariance"], draws.var(axis=0), rtol=1e-6)
    np.testing.assert_allclose(shown["factor"], draws.std(axis=0), rtol=0.02)


def test_a_constant_gain_gives_the_exponentially_weighted_covariance(api):
    draws = correlated(3000)
    weights = 0.98 ** np.arange(len(draws))[::-1]
    shown = adapted(api, draws, gain=constant(0.02))
    expected = np.cov(draws.T, aweights=weights, bias=True)
    np.testing.assert_allclose(shown["covariance"], expected, rtol=1e-6)


@pytest.mark.parametrize("gain", [AUTO, power(1), constant(0.5)])
@pytest.mark.parametrize(
    "draws",
    [
        [[1, 2, 3]],
        [[1, 2, 3], [2, 0, 1]],
        [[0.1, 0.2, 0.3]] * 3000,
        [[k, 2 * k, -k] for k in range(3000)],
        [[k % 7, 5, 1e-200 * k] for k in range(3000)],
        [[0, 1, 2], [1e100, 0, 3], *[[4, 4, 4]] * 3000],
    ],
    ids=["one", "two", "identical", "collinear", "constant column", "then stuck"],
)
def test_the_factor_is_positive_definite_whatever_the_draws(api, draws, gain):
    factor = adapted(api, draws, gain=gain)["factor"]
    assert np.isfinite(factor).all()
    assert (np.diagonal(factor) > 0).all()


def test_a_chain_that_has_not_moved_keeps_its_first_guess(api):
    factor = adapted(api, [[1, 2]] * 100, start=[[4, 1], [1, 9]])["factor"]
    np.testing.assert_allclose(factor @ factor.T, [[4, 1], [1, 9]], rtol=1e-8)


@pytest.mark.parametrize(
    "gain",
    [
        piecewise((2000, constant(0)), tail=power(1)),
        piecewise((5, power(1)), tail=power(1, offset=5)),
    ],
    ids=["burn-in", "no break"],
)
def test_the_factor_trusts_only_the_draws_that_the_covariance_holds(api, gain):
    draws = np.random.default_rng(0).normal(size=(gain["phases"][0]["steps"] + 5, 20))
    held = draws[-5:] if len(draws) > 10 else draws
    factor = adapted(api, draws, gain=gain)["factor"]
    np.testing.assert_allclose(factor, adapted(api, held, gain=power(1))["factor"], atol=1e-12)
    assert np.linalg.cond(factor) < 1.5


def test_a_frozen_covariance_ignores_draws(api):
    run = api.create({"covariances": [{"id": "c", "dimension": 1}]})
    before = api.report(run, covariances={"c": {"draws": [[1], [4]]}})["covariances"]
    api.ok("POST", f"{run}/freeze", {})
    assert api.report(run, covariances={"c": {"draws": [[90]]}})["covariances"] == before


@pytest.mark.parametrize(
    ("start", "code"),
    [
        ([[1, 2], [2, 1]], "not_positive_definite"),
        ([[1, 0.5], [0, 1]], "not_positive_definite"),
        ([[0, 0], [0, 1]], "not_positive_definite"),
        ([1, 1], "wrong_shape"),
    ],
)
def test_a_start_must_be_a_covariance(api, start, code):
    config = {"covariances": [{"id": "c", "dimension": 2, "start": start}]}
    assert places(api.refused(422, "POST", "/v1/validate", config)) == {
        (code, "covariances[0].start")
    }


def test_draws_that_overflow_are_refused(api):
    run = api.create({"covariances": [{"id": "c", "dimension": 1}]})
    report = {"covariances": {"c": {"draws": [[1e200], [-1e200]]}}}
    findings = api.refused(422, "POST", f"{run}/reports", report)
    assert places(findings) == {("overflow", "covariances.c.draws")}


def follow_the_recipe(client, seed, **settings):
    """A walk and a separate covariance on `kidiq`, which gets the draws 200 at a time."""
    config = {
        "operators": [{"id": "walk", "type": "random_walk", "dimension": 5}],
        "covariances": [{"id": "shape", "dimension": 5} | settings],
    }
    random, target, draws = np.random.default_rng(seed), regression("kidiq"), []
    height = target.log_density(x := random.uniform(-2, 2, 5))
    with client.open_run(new_name(), config) as run:
        walk = run.operators["walk"]
        for _ in range(75):
            for jump in random.normal(size=(200, 5)) @ np.array(run.covariances["shape"].factor).T:
                log_alpha = target.log_density(y := x + walk.value * jump) - height
                if accepted := log_alpha > -random.exponential():
                    x, height = y, height + log_alpha
                walk.record(log_alpha, accepted)
                draws.append(x)
            run.report(covariances={"shape": draws[-200:]})
    return run, np.array(draws[7500:]), [f.code for f in client.diagnostics(run.name).findings]


@pytest.mark.parametrize("seed", range(3))
def test_the_default_forgets_the_burn_in(client, seed):
    run, draws, findings = follow_the_recipe(client, seed)
    assert draws[:, 0].mean() == pytest.approx(-11.48, abs=3)
    assert draws[:, 0].std() == pytest.approx(13.8, rel=0.15)
    assert axis_ratio(run.covariances["shape"].factor, regression("kidiq").covariance) < 1.6
    assert "covariance_unsettled" not in findings


def test_a_schedule_that_keeps_the_burn_in_is_named(client):
    assert "covariance_unsettled" in follow_the_recipe(client, 0, gain=power(1))[2]


def test_a_drifting_chain_is_named(api):
    run = api.create({"covariances": [{"id": "c", "dimension": 2}]})
    draws = np.random.default_rng(0).normal(size=(2000, 2)).cumsum(axis=0)
    api.report(run, covariances={"c": {"draws": draws.tolist()}})
    assert codes(api.ok("GET", f"{run}/diagnostics")["findings"]) == ["covariance_unsettled"]


@pytest.mark.parametrize("gain", [AUTO, power(1)])
@pytest.mark.parametrize("dimension", [2, 30])
def test_a_narrow_ridge_stays_narrow(api, gain, dimension):
    target = ridge(dimension, narrowest=1e-5)
    draws = target.draws(10_000, np.random.default_rng(0))
    # The sample covariance of n draws is wrong by about 2·√(dimension / n).
    allowed = 1 + 3 * np.sqrt(dimension / (10_000 / 3))
    assert axis_ratio(adapted(api, draws, gain=gain)["factor"], target.covariance) < allowed


@pytest.mark.parametrize("gain", [AUTO, power(1)])
def test_a_diagonal_width_does_not_depend_on_the_other_coordinates(api, gain):
    widths = np.geomspace(1e-4, 1e4, 600)
    draws = np.random.default_rng(0).normal(size=(500, 600)) * widths
    among_many = adapted(api, draws, form="diagonal", gain=gain)["factor"]
    alone = adapted(api, draws[:, :1], form="diagonal", gain=gain)["factor"]
    np.testing.assert_allclose(among_many, widths, rtol=0.25)
    assert among_many[0] == pytest.approx(alone[0], rel=0.01)


@pytest.mark.parametrize("later", [1, 5])
def test_a_new_window_keeps_the_last_estimate(api, later):
    target = ridge(4)
    draws = target.draws(2000 + later, np.random.default_rng(0))
    factor = adapted(api, draws, gain=piecewise((2000, power(1)), tail=power(1)))["factor"]
    assert axis_ratio(factor, target.covariance) < 1.7


def test_all_chains_get_the_final_factor_when_one_freezes(client):
    config = {
        "operators": [{"id": "w", "type": "random_walk"}],
        "covariances": [{"id": "c", "dimension": 2}],
    }
    name = new_name()
    first, second = (client.open_run(name, config, mode="either", chain=c) for c in (0, 1))
    first.report(covariances={"c": correlated(100)[:, 1:]})
    first.freeze()
    second.operators["w"].record(-1.0, False)
    assert not second.operators["w"].tuning
    assert second.covariances["c"] == first.covariances["c"]


def test_a_report_shows_the_same_fields_as_the_run(client):
    with client.open_run(new_name(), {"covariances": [{"id": "c", "dimension": 3}]}) as run:
        run.report(covariances={"c": correlated(50)})
    assert run.covariances["c"] == client.get_run(run.name).covariances["c"]
    assert np.shape(run.covariances["c"].covariance) == (3, 3)


@pytest.mark.parametrize(("old", "new"), [(power(1), AUTO), (AUTO, power(1))])
def test_a_switch_of_the_gain_keeps_the_factor(api, old, new):
    def config(gain):
        return {"covariances": [{"id": "c", "dimension": 3, "gain": gain}]}

    run = api.create(config(old))
    before = api.report(run, covariances={"c": {"draws": correlated(500).tolist()}})
    assert codes(api.refused(409, "PUT", run, config(new), mode="resume")) == ["gain_changed"]
    after = api.ok("PUT", run, config(new), mode="resume", on_change="switch")
    np.testing.assert_allclose(*(each["covariances"]["c"]["factor"] for each in (before, after)))
    api.report(run, covariances={"c": {"draws": correlated(5).tolist()}})


@pytest.mark.parametrize(
    ("entries", "value", "named"),
    [([(17, 17)], 0, "[17][17]"), ([(13, 14)], 0.5, "[13][14]"), ([(3, 9), (9, 3)], 1, "[9]")],
)
def test_a_bad_start_names_its_entry(api, entries, value, named):
    start = np.eye(20)
    start[tuple(zip(*entries, strict=True))] = value
    config = {"covariances": [{"id": "c", "dimension": 20, "start": start.tolist()}]}
    assert named in api.refused(422, "POST", "/v1/validate", config)[0]["message"]


@pytest.mark.parametrize(
    ("draws", "named"),
    [([1, 2], "[draws, dimension]"), ([[1, 2, 3]], "[n, 2]"), ([[[1]]], "[1, 1,")],
)
def test_draws_of_the_wrong_shape_get_the_right_one(api, draws, named):
    run = api.create({"covariances": [{"id": "c", "dimension": 2}]})
    report = {"covariances": {"c": {"draws": draws}}}
    (finding,) = api.refused(422, "POST", f"{run}/reports", report)
    assert finding["code"] == "wrong_shape" and named in finding["message"]


def test_a_dense_matrix_has_a_limit_that_a_diagonal_has_not(api):
    config = {"covariances": [{"id": "c", "dimension": 317}]}
    findings = api.refused(422, "POST", "/v1/validate", config)
    assert places(findings) == {("limit_exceeded", "covariances[0]")}
    config["covariances"][0]["form"] = "diagonal"
    assert api.validate(config)["covariances"]["c"]["factor"] == [1] * 317


def test_a_large_factor_has_the_same_bits_in_a_worker_and_in_the_service(api):
    run = api.create({"covariances": [{"id": "c", "dimension": 150}]})
    draws = np.random.default_rng(0).normal(size=(300, 150)).tolist()
    answered = api.report(run, covariances={"c": {"draws": draws}})["covariances"]["c"]
    assert api.ok("GET", run)["covariances"]["c"]["factor"] == answered["factor"]
