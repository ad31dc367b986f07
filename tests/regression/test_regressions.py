"""Recursive linear estimates as parts of a run."""

from base64 import b64encode
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gainkeeper.errors import RefusalError
from gainkeeper.estimators.regression import estimator
from gainkeeper.numerics.thinning import marks
from gainkeeper.schemas.regressions import RegressionState
from tests.support import regressions as simulated
from tests.support.api import Api, codes, new_run_path, places
from tests.support.needs import reference_json
from tests.support.regressions import as_rows, learn, learn_more, problem

METHODS = ("sign_balance", "stochastic_gradient", "rls")


def config(method="sign_balance", dimension=4, **settings):
    return {"regressions": [{"id": "r", "dimension": dimension, "method": method, **settings}]}


def send(api, run, x, y):
    return api.report(run, regressions={"r": as_rows(x, y)})["regressions"]["r"]


def packed(x):
    numbers = np.asarray(x, "<f8")
    return {"columns": numbers.shape[1], "float64": b64encode(numbers.tobytes()).decode()}


def stored(api, run):
    return api.snapshot(run)["regressions"]["r"]


def test_a_step_never_overshoots_its_own_row(api):
    run = api.create(config("stochastic_gradient", 2, normalization="gradient"))
    assert send(api, run, [[3, 4]], [10])["coefficients"] == pytest.approx([1.2, 1.6], rel=1e-15)


def test_sign_balance_follows_the_worked_example(api):
    run = api.create(config(dimension=2, window=2))
    answer = send(api, run, [[3, 4], [1, 0], [0, 2], [1, 1]], [10, 4, 6, 7])
    assert answer == {
        "coefficients": pytest.approx([2.2768827437924246, 3.31722162065237], rel=1e-15),
        "multiplier": pytest.approx(4.1824770210068465, rel=1e-15),
        "count": 4,
    }


def test_a_column_of_ones_gives_the_running_mean(api):
    y = np.random.default_rng(0).normal(size=300)
    run = api.create(config("stochastic_gradient", 1))
    send(api, run, np.ones((300, 1)), y)
    trace = api.ok("GET", f"{run}/history")["regressions"]["r"]
    assert trace["count"] == sorted({0, *marks(0, 300), 300})
    counts = np.array(trace["count"][1:])
    assert np.ravel(trace["value"][1:]) == pytest.approx(np.cumsum(y)[counts - 1] / counts)
    assert trace["gain"][1:] == pytest.approx(1 / (counts + 1))


def test_rls_matches_padasip(api):
    (case,) = reference_json("peers/padasip_filters.json")["cases"]
    peers = [peer for peer in case["runs"] if peer["filter"] == "RLS"]
    assert len(peers) == 2
    for peer in peers:
        run = api.create(config("rls", 3, forgetting=peer["mu"], initial_variance=1 / peer["eps"]))
        answer = send(api, run, case["x"], case["y"])
        assert answer["coefficients"] == pytest.approx(peer["final_weights"], rel=1e-12)
        assert stored(api, run)["errors"] == pytest.approx(peer["errors"], abs=1e-11)


@pytest.mark.parametrize("forgetting", [1, 0.99])
def test_rls_equals_weighted_least_squares_on_badly_scaled_rows(forgetting):
    random = np.random.default_rng(2)
    units = np.array([1, 1e9, 1e6, 1])
    x = np.column_stack([np.ones(2000), 1 + np.arange(2000) / 1e3, random.normal(size=(2000, 2))])
    y = x @ [1, 2, 3, 4] + random.normal(size=2000)
    weights = np.sqrt(forgetting) ** np.arange(2000)[::-1]
    expected = np.linalg.lstsq(x * weights[:, None], y * weights)[0] / units
    state = learn(x * units, y, "rls", forgetting=forgetting)
    assert state.coefficients == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("columns", ["micro", "years", "timestamps"])
def test_rls_is_least_squares_by_default_in_everyday_units(columns):
    steps, noise = np.arange(1000), np.random.default_rng(4).normal(size=(2, 1000))
    years = 1990 + 0.03 * steps
    regressors = {"micro": [1e-6 * noise[0]], "years": [years, years**2]}
    regressors["timestamps"] = [1.7e9 + steps]
    x = np.column_stack([np.ones(1000), *regressors[columns]])
    y = (x[:, 1] - x[:, 1].mean()) / x[:, 1].std() + noise[1]
    units = x.max(axis=0)
    expected = np.linalg.lstsq(x / units, y)[0] / units
    assert learn(x, y, "rls").coefficients == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("design", ["correlated", "autoregressive"])
def test_sign_balance_nears_rls_where_the_classic_rule_stalls(design):
    counts, seeds = [500, 1000, 2000, 5000], range(60)
    errors = simulated.median_errors(design, seeds, counts, "sign_balance")
    assert errors[1] < simulated.median_classic_error(design, seeds, 1000) / 50
    assert errors[1] < 4 * simulated.median_errors(design, seeds, [1000], "rls")[0]
    assert -1.25 < simulated.slope(counts, errors) < -0.8


def test_the_default_normalization_is_free_of_scale():
    x, y, _, _ = problem("correlated", 0, 500)
    assert learn(x * 2.0**40, y * 2.0**40).coefficients == learn(x, y).coefficients


@given(method=st.sampled_from(METHODS), cuts=st.sets(st.integers(1, 199), min_size=1, max_size=8))
def test_any_cutting_of_the_rows_gives_the_same_bits(method, cuts):
    x, y, _, _ = problem("correlated", 1, 200)
    x[::7] = 0
    first, *later = zip(np.split(x, sorted(cuts)), np.split(y, sorted(cuts)), strict=True)
    state = learn(*first, method, residual_window=20)
    for rows in later:
        state = learn_more(RegressionState.model_validate_json(state.model_dump_json()), *rows)
    assert state == learn(x, y, method, residual_window=20)
    assert not list(estimator.check(state, ("r",)))


@pytest.mark.parametrize("method", METHODS)
def test_packed_rows_give_the_same_bits_as_lists(api, method):
    x, y, _, _ = problem("correlated", 1, 200)
    run = api.create(config(method))
    api.report(run, regressions={"r": {"x": packed(x), "y": y.tolist()}})
    assert stored(api, run) == learn(x, y, method).model_dump()


def test_a_restarted_and_a_copied_run_end_as_an_unbroken_one(restartable):
    x, y, _, _ = problem("autoregressive", 2, 400)
    every = {"regressions": [{"id": m, "dimension": 4, "method": m} for m in METHODS]}

    def feed(api, run, rows):
        api.report(run, regressions=dict.fromkeys(METHODS, as_rows(x[rows], y[rows])))

    with Api(restartable.url) as api:
        unbroken, broken, copy = api.create(every), api.create(every), new_run_path()
        feed(api, unbroken, slice(400))
        feed(api, broken, slice(133))
    restartable.restart()
    with Api(restartable.url) as api:
        api.ok("PUT", broken, every, mode="resume")
        api.ok("PUT", f"{copy}/snapshot", api.snapshot(broken))
        for run in (broken, copy):
            feed(api, run, slice(133, 400))
            assert api.snapshot(run)["regressions"] == api.snapshot(unbroken)["regressions"]


@pytest.mark.parametrize("method", METHODS)
def test_a_row_of_zeros_changes_nothing(api, method):
    run = api.create(config(method, 2))
    send(api, run, [[1, 2]], [3])
    before = stored(api, run)
    send(api, run, [[0, 0]] * 7000, [5] * 7000)
    assert stored(api, run) == before


@pytest.mark.parametrize("scale", [1, 1e8])
@pytest.mark.parametrize("columns", ["constant", "collinear", "empty", "dummies", "falls_silent"])
@pytest.mark.parametrize(
    "settings",
    [{"method": method} for method in METHODS] + [{"method": "rls", "forgetting": 0.9}],
    ids=[*METHODS, "forgetting"],
)
def test_degenerate_columns_leave_a_sound_estimate(settings, columns, scale):
    random = np.random.default_rng(3)
    a, b = random.normal(size=(2, 20_000))
    ones = np.ones_like(a)
    x = scale * np.column_stack(
        {
            "constant": [ones, 0.3 * ones, a],
            "collinear": [a, b, 0.1 * a - 0.7 * b],
            "empty": [a, 0 * a, b],
            "dummies": [ones, a > 0, a <= 0],
            "falls_silent": [a, b * (np.arange(len(b)) < 500), ones],
        }[columns]
    )
    truth = x @ [1, 2, 3]
    state = learn(x, truth + random.normal(0, 0.1 * scale, len(a)), **settings)
    assert np.abs(state.coefficients).max() < 10
    assert np.abs(x @ state.coefficients - truth)[-100:].mean() < 0.1 * scale
    assert not list(estimator.check(state, ("r",)))


@pytest.mark.parametrize("forgetting", [1, 0.99])
@pytest.mark.parametrize("origin", [1990, 1.7e9])
def test_a_time_given_twice_from_different_origins_is_seen_to_be_collinear(origin, forgetting):
    times = 0.37 * np.arange(5000)
    x = np.column_stack([np.ones(5000), origin + times, times])
    y = 2 * times + np.random.default_rng(5).normal(size=5000)
    state = learn(x, y, "rls", forgetting=forgetting)
    assert np.std(state.errors) == pytest.approx(1, abs=0.1)
    assert np.abs(state.coefficients[1:]).max() < 1000


def test_high_powers_of_one_variable_are_not_taken_for_collinear():
    x = np.vander(np.linspace(0, 1, 2000), 12, increasing=True)
    y = x.sum(axis=1) + np.random.default_rng(6).normal(size=2000)
    assert np.std(learn(x, y, "rls", forgetting=0.99).errors) < 1.3


@given(
    method=st.sampled_from(METHODS),
    rows=st.lists(
        st.tuples(*[st.sampled_from([0, 1, -3, 5e-324, 1e-160, 1e150, 1.7e308, -1.7e308])] * 3),
        min_size=1,
        max_size=60,
    ),
)
def test_extreme_rows_are_refused_or_leave_a_state_that_can_be_stored(method, rows):
    state = learn([[1, 1]] * 40, [1] * 40, method)
    for *x, y in rows:
        with suppress(RefusalError):
            state = learn_more(state, [x], [y])
    assert RegressionState.model_validate_json(state.model_dump_json()) == state
    assert not list(estimator.check(state, ("r",)))
    assert np.isfinite(estimator.view(state).residuals.root_mean_square)
    assert all(code.startswith("residuals_") for code in simulated.flagged(state))


@pytest.mark.parametrize(
    ("rows", "code", "place"),
    [
        ({"x": [[1, 2], [1]], "y": [1, 2]}, "wrong_shape", "x[1]"),
        ({"x": [[1, 2]], "y": [1, 2]}, "wrong_shape", "y"),
        ({"x": [[1, 2], [1, float("nan")]], "y": [1, 2]}, "invalid_value", "x[1][1]"),
        ({"x": [[1, True]], "y": [1]}, "invalid_value", "x[0][1]"),
        ({"x": [[1, 2], [0, 0], [1e200, 1]], "y": [1, 2, 3]}, "overflow", "x[2]"),
        ({"x": packed([[1, 2], [1, np.inf]]), "y": [1, 2]}, "invalid_value", "x[1][1]"),
        ({"x": packed([[1, 2, 3], [4, 5, 6]]), "y": [1, 2, 3]}, "wrong_shape", "x.columns"),
        ({"x": packed([[1, 2]]), "y": [1, 2]}, "wrong_shape", "x.float64"),
        ({"x": {"columns": 2, "float64": "1.5, 2.5 é"}, "y": [1]}, "invalid_value", "x.float64"),
        ({"x": [[1, 2]] * 4, "y": [1] * 4}, "gain_exhausted", "x"),
    ],
)
def test_bad_rows_are_refused_by_place_and_change_nothing(api, rows, code, place):
    run = api.create(config(dimension=2, gain={"kind": "values", "values": [1, 0.5, 0.3]}))
    before = api.snapshot(run)
    findings = api.refused(422, "POST", f"{run}/reports", {"regressions": {"r": rows}})
    assert places(findings) == {(code, f"regressions.r.{place}")}
    assert api.snapshot(run) == before


@pytest.mark.parametrize(
    ("method", "name", "value", "code"),
    [
        ("rls", "gain", {"kind": "power", "exponent": 1}, "setting_does_not_apply"),
        ("rls", "normalization", "gradient", "setting_does_not_apply"),
        ("stochastic_gradient", "window", 20, "setting_does_not_apply"),
        ("stochastic_gradient", "max_multiplier", 5, "setting_does_not_apply"),
        ("sign_balance", "forgetting", 0.9, "setting_does_not_apply"),
        ("sign_balance", "initial_variance", 10, "setting_does_not_apply"),
        ("sign_balance", "min_multiplier", 2000, "invalid_bounds"),
        ("sign_balance", "start", [], "wrong_shape"),
        ("rls", "forgetting", 0, "invalid_value"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(api, method, name, value, code):
    findings = api.refused(422, "POST", "/v1/validate", config(method, **{name: value}))
    assert places(findings) == {(code, f"regressions[0].{name}")}


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("sign_balance", "coefficients", [1]),
        ("sign_balance", "sensitivity", [1, 2, 3]),
        ("sign_balance", "signs", [1] * 21),
        ("sign_balance", "multiplier", 2000),
        ("sign_balance", "power", 0),
        ("sign_balance", "predictions", []),
        ("sign_balance", "information_root", [[1, 0], [0, 1]]),
        ("stochastic_gradient", "multiplier", 2),
        ("stochastic_gradient", "signs", [1]),
        ("rls", "information_root", []),
        ("rls", "information_root", [[1, 0], [1]]),
        ("rls", "information_root", [[1, 0], [0, 0]]),
        ("rls", "information_root", [[1, 0], [1, 1]]),
    ],
)
def test_a_damaged_snapshot_is_refused(api, method, name, value):
    x, y, _, _ = problem("independent", 0, 30)
    state = learn(x[:, :2], y, method).model_dump() | {name: value}
    snapshot = {"format": 1, "regressions": {"r": state}}
    (finding,) = api.refused(422, "PUT", f"{new_run_path()}/snapshot", snapshot)
    assert finding["path"] == f"regressions.r.{name}"


@pytest.mark.parametrize(
    "changed", [config("stochastic_gradient"), config(window=3, max_multiplier=1.5)]
)
def test_a_switch_keeps_the_estimate_and_fits_the_rest_to_the_new_settings(api, changed):
    x, y, _, _ = problem("correlated", 0, 200)
    run = api.create(config())
    before = send(api, run, x, y)
    assert before["multiplier"] > 1.5
    assert set(codes(api.refused(409, "PUT", run, changed, mode="resume"))) == {"setting_changed"}
    after = api.ok("PUT", run, changed, mode="resume", on_change="switch")["regressions"]["r"]
    assert after["coefficients"] == before["coefficients"] and after["multiplier"] <= 1.5
    api.ok("PUT", f"{new_run_path()}/snapshot", api.snapshot(run))
    assert send(api, run, x, y)["count"] == 400


def test_the_tests_settings_change_without_a_switch(api):
    x, y, _, _ = problem("independent", 0, 200)
    run = api.create(config())
    send(api, run, x, y)
    resumed = api.ok("PUT", run, config(residual_window=30, noise_sd=2), mode="resume")
    assert resumed["regressions"]["r"]["residuals"]["count"] == 30
    assert (stored(api, run)["noise_sd"], len(stored(api, run)["errors"])) == (2, 60)
