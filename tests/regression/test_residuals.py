"""The tests on a regression's prediction errors."""

import numpy as np
import pytest
from scipy import stats

from gainkeeper.estimators.regression import significance
from gainkeeper.estimators.regression.residuals import summarise
from gainkeeper.estimators.regression.significance import Evidence
from tests.support.regressions import FAULTS, flagged, healthy, learn, problem


@pytest.mark.parametrize("code", FAULTS)
def test_each_fault_is_caught_by_its_own_test(code):
    assert sum(code in flagged(FAULTS[code](seed)) for seed in range(40)) >= 38


@pytest.mark.parametrize(("method", "rows"), [("sign_balance", 1000), ("rls", 100), ("rls", 1000)])
def test_healthy_estimates_are_seldom_flagged(method, rows):
    designs = ("independent", "uniform", "intercept", "autoregressive")
    runs = [healthy(seed, design, method, rows) for design in designs for seed in range(50)]
    assert np.mean([bool(flagged(state)) for state in runs]) <= 0.05


def test_a_model_of_only_a_mean_is_seldom_flagged():
    responses = np.random.default_rng(0).normal(5, 1, (200, 1000))
    assert np.mean([bool(flagged(learn(np.ones((1000, 1)), y))) for y in responses]) <= 0.05


@pytest.mark.parametrize("response", [[1, 2, 3, 4], [0, 0, 0, 0], [7.3, 0, 0, 0], [2e9, 1, 1, 1]])
def test_an_exact_fit_is_not_flagged(response):
    x, _, _, _ = problem("intercept", 0, 300)
    assert flagged(learn(x, x @ response, "rls")) == set()


def test_a_large_constant_in_the_response_hides_no_fault():
    x, y, _, _ = problem("intercept", 0, 1500)
    y += 1.7e9 + 3 * np.sin(np.arange(1500) / 5)
    assert "residuals_autocorrelated" in flagged(learn(x, y, "rls"))


def test_p_values_match_scipy():
    errors = np.random.default_rng(1).normal(0.1, 1, 500)
    signs = stats.binomtest(int((errors > 0).sum()), 500)
    assert significance.sign_symmetry(errors) == pytest.approx((signs.statistic, signs.pvalue))
    z = stats.ttest_1samp(errors, 0).statistic
    assert significance.zero_mean(errors) == pytest.approx((z, 2 * stats.norm.sf(abs(z))))
    q, p_value = significance.whiteness(errors)
    assert p_value == pytest.approx(stats.chi2.sf(q, 10))


def test_holm_steps_down_until_a_test_passes():
    p_values = {"a": 0.026, "b": 0.012, "c": 0.016, "d": 0.04}
    evidence = {name: Evidence(0, p_value) for name, p_value in p_values.items()}
    assert significance.holm(evidence, 0.05) == ["b", "c"]


@pytest.mark.parametrize(("design", "kurtosis"), [("independent", 0), ("uniform", -1.2)])
def test_the_summary_tells_gaussian_from_uniform_noise(design, kurtosis):
    state = healthy(0, design)
    summary = summarise(state)
    assert summary.excess_kurtosis == pytest.approx(stats.kurtosis(state.errors[-500:]))
    assert summary.excess_kurtosis == pytest.approx(kurtosis, abs=0.4)
    assert (summary.count, summary.root_mean_square) == (500, pytest.approx(1, abs=0.1))
