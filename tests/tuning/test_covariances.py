"""Adapted proposal covariances."""

import numpy as np
import pytest

from benchmarks.covariance import smallest_effective_size
from tests.support.api import new_name, places
from tests.support.gains import constant, piecewise, power


def adapted(api, draws, **settings):
    run = api.create({"covariances": [{"id": "c", "dimension": len(draws[0])} | settings]})
    api.report(run, covariances={"c": {"draws": np.asarray(draws, dtype=float).tolist()}})
    return {key: np.array(part) for key, part in api.ok("GET", run)["covariances"]["c"].items()}


def correlated(rows):
    mixing = np.array([[1e-6, 0, 0], [3, 1, 0], [1e6, -2e6, 5e5]])
    return 7 + np.random.default_rng(0).normal(size=(rows, 3)) @ mixing.T


def test_the_default_gain_gives_the_sample_covariance(api):
    draws = correlated(5000)
    shown, expected = adapted(api, draws), np.cov(draws.T, bias=True)
    np.testing.assert_allclose(shown["mean"], draws.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(shown["covariance"], expected, rtol=1e-6)
    # The identity that it started from is wrong by 1e12 either way, and no longer matters.
    np.testing.assert_allclose(shown["factor"] @ shown["factor"].T, expected, rtol=0.03)
    assert not np.triu(shown["factor"], 1).any()


def test_a_diagonal_one_gives_the_variances(api):
    draws = correlated(5000)
    shown = adapted(api, draws, form="diagonal")
    np.testing.assert_allclose(shown["covariance"], draws.var(axis=0), rtol=1e-6)
    np.testing.assert_allclose(shown["factor"], draws.std(axis=0), rtol=0.02)


def test_a_constant_gain_gives_the_exponentially_weighted_covariance(api):
    draws = correlated(3000)
    weights = 0.98 ** np.arange(len(draws))[::-1]
    shown = adapted(api, draws, gain=constant(0.02))
    expected = np.cov(draws.T, aweights=weights, bias=True)
    np.testing.assert_allclose(shown["covariance"], expected, rtol=1e-6)


@pytest.mark.parametrize("gain", [power(1), constant(0.5)])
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
        piecewise((2000, power(1)), tail=power(1)),
        piecewise((5, power(1)), tail=power(1, offset=5)),
    ],
    ids=["burn-in", "new window", "no break"],
)
def test_the_factor_trusts_only_the_draws_that_the_covariance_holds(api, gain):
    draws = np.random.default_rng(0).normal(size=(gain["phases"][0]["steps"] + 5, 20))
    held = draws[-5:] if len(draws) > 10 else draws
    factor = adapted(api, draws, gain=gain)["factor"]
    np.testing.assert_allclose(factor, adapted(api, held)["factor"], atol=1e-12)
    assert np.linalg.svd(factor).S.min() > 0.5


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


def test_adapting_the_shape_beats_a_scalar_tenfold_on_an_ill_conditioned_normal(client):
    scalar, shaped = (
        smallest_effective_size(client, new_name(), 80_000, seed=0, adapt=adapt)
        for adapt in (False, True)
    )
    assert shaped > 10 * scalar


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
