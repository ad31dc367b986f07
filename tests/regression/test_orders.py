"""The choice of a model's order."""

import numpy as np
import pytest

from tests.support.api import codes, places
from tests.support.needs import reference_json, third_party
from tests.support.regressions import as_rows, autoregression

ROUTE = "/v1/regressions/order"


def table_of(name):
    return np.loadtxt(third_party(f"peers/{name}.csv"), delimiter=",", skiprows=1)


def column(fits, name):
    return np.array([fit[name] for fit in fits])


def test_sunspots_match_statsmodels_and_give_nine_lags(api):
    peer = reference_json("peers/least_squares.json")["sunspots"]
    answer = api.ok("POST", ROUTE, {"series": table_of("sunspots")[:, 1].tolist(), "max_order": 15})
    assert answer["choice"] == {"cost_rule": 2, "aic": 9, "bic": 9}
    assert (answer["rows"], answer["findings"]) == (peer["observations"], [])
    for ours, theirs in zip(answer["orders"], peer["orders"], strict=True):
        assert ours["order"] == theirs["order"]
        assert ours["coefficients"] == pytest.approx(theirs["coefficients"], rel=1e-10)
        assert ours["mse"] == pytest.approx(theirs["mse"], rel=1e-12)
        assert ours["ljung_box"] == pytest.approx(theirs["ljung_box_q10"], rel=1e-10)
    for criterion in ("aic", "bic"):
        steps = np.diff(column(peer["orders"], criterion))
        assert np.diff(column(answer["orders"], criterion)) == pytest.approx(steps, abs=1e-9)


def test_stack_loss_matches_statsmodels_with_either_kind_of_intercept(api):
    peer, data = reference_json("peers/least_squares.json")["stackloss"], table_of("stackloss")
    with_ones = as_rows(np.column_stack([np.ones(21), data[:, 1:]]), data[:, 0])
    for body, order in (
        (with_ones, 4),
        (as_rows(data[:, 1:], data[:, 0]) | {"intercept": True}, 3),
    ):
        full = api.ok("POST", ROUTE, body)["orders"][-1]
        assert (full["order"], full["parameters"]) == (order, 4)
        assert full["coefficients"] == pytest.approx(peer["coefficients"], rel=1e-11)
        relative = peer["rss"] / (data[:, 0] ** 2).sum()
        assert full["cost"] == pytest.approx(4 * relative)
        assert full["bic"] == pytest.approx(21 * np.log(relative) + 4 * np.log(21))


@pytest.mark.parametrize("unit", [1e-200, 1, 1e150])
def test_the_choice_does_not_depend_on_the_unit(api, unit):
    series = unit * autoregression(np.random.default_rng(0), [0.5, -0.3, 0.3], 1000)
    assert api.ok("POST", ROUTE, {"series": series.tolist(), "max_order": 8})["choice"]["bic"] == 3


def test_a_choice_at_the_limit_is_pointed_out(api):
    series = autoregression(np.random.default_rng(0), [0.5, -0.3, 0.3], 1000)
    answer = api.ok("POST", ROUTE, {"series": series.tolist(), "max_order": 3, "intercept": False})
    assert column(answer["orders"], "parameters").tolist() == [1, 2, 3]
    assert codes(answer["findings"]) == ["order_at_limit"]


def test_a_large_model_that_wins_by_fitting_noise_is_warned_of(api):
    tables = [
        api.ok("POST", ROUTE, {"series": noise.tolist(), "max_order": 29})
        for noise in np.random.default_rng(0).normal(size=(10, 60))
    ]
    outcomes = {(table["choice"]["bic"] > 14, *codes(table["findings"])) for table in tables}
    assert outcomes == {(False,), (True, "few_rows")}


def test_redundant_columns_get_zero_and_spoil_no_later_fit(api):
    a, b, noise = np.random.default_rng(1).normal(size=(3, 50))
    y = a + 2 * b + noise
    answer = api.ok("POST", ROUTE, as_rows(np.column_stack([0 * a, a, 0.3 * a, b]), y))
    (first, second), (squares,), _, _ = np.linalg.lstsq(np.column_stack([a, b]), y)
    assert answer["orders"][-1]["coefficients"] == pytest.approx([0, first, 0, second])
    assert answer["orders"][-1]["mse"] == pytest.approx(squares / 50)
    assert codes(answer["findings"]) == ["collinear"]


@pytest.mark.parametrize(
    ("series", "order"), [([7.3] * 40, 0), (list(range(40)), 1), (np.sin(range(40)).tolist(), 2)]
)
def test_the_smallest_exact_model_is_chosen(api, series, order):
    choice = api.ok("POST", ROUTE, {"series": series, "max_order": 5})["choice"]
    assert (choice["aic"], choice["bic"]) == (order, order)


@pytest.mark.parametrize(
    ("body", "code", "path"),
    [
        ({}, "invalid_value", ""),
        ({"series": [1, 2, 3]}, "invalid_value", ""),
        ({"series": [1, 2], "max_order": 1, "x": [[1]], "y": [1]}, "invalid_value", ""),
        ({"series": [1, 2, 3], "max_order": 5}, "too_few_rows", "max_order"),
        ({"series": [1, None, 3], "max_order": 1}, "invalid_value", "series[1]"),
        ({"series": [0] * 9, "max_order": 1}, "invalid_value", "series"),
        ({"series": [1e300, -1e299, 5, 1e300, 7], "max_order": 1}, "overflow", "series"),
        ({"series": [1] * 30_000, "max_order": 500}, "limit_exceeded", "max_order"),
        ({"x": [[], []], "y": [1, 2]}, "wrong_shape", "x[0]"),
        ({"x": [[1], [1, 2]], "y": [1, 2]}, "wrong_shape", "x[1]"),
        ({"x": [[1], [2]], "y": [1]}, "wrong_shape", "y"),
        ({"x": [[1, 2], [3, 4]], "y": [1, 2]}, "too_few_rows", "x"),
    ],
)
def test_unusable_data_is_refused(api, body, code, path):
    assert places(api.refused(422, "POST", ROUTE, body)) == {(code, path)}
