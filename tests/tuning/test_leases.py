"""Tuning stays sound when chains pool, leases are ignored, or the target is out of reach."""

from math import isfinite

import numpy as np
import pytest

from gainkeeper.simulation.targets import TARGETS
from tests.support.api import codes
from tests.support.tuning import GAINS, count_calls, oversized_errors, pooled_error

EVERY_RULE = [
    {"kind": "auto"},
    {"kind": "dual_averaging"},
    {"kind": "power", "exponent": 0.3},
    {"kind": "constant", "value": 1},
    {"kind": "logarithmic"},
]


@pytest.mark.parametrize(
    ("label", "chains", "proposals"),
    [("auto", 4, 2000), ("auto", 64, 500), ("exponent 0.6", 16, 2000), ("dual averaging", 16, 500)],
)
def test_pooled_chains_end_closer_than_one(label, chains, proposals):
    alone = pooled_error(GAINS[label], TARGETS["normal"], 1, proposals, range(9))
    assert pooled_error(GAINS[label], TARGETS["normal"], chains, proposals, range(3)) < alone


@pytest.mark.parametrize("label", GAINS)
@pytest.mark.parametrize("target", ["normal_20", "hmc"])
def test_reports_far_above_their_lease_stay_stable(label, target):
    errors = oversized_errors(GAINS[label], TARGETS[target], 1000, 150)
    assert np.abs(errors[100:]).max() < 0.1


@pytest.mark.parametrize("label", ["auto", "exponent 0.6"])
def test_one_hopeless_operator_among_twenty_at_most_doubles_the_calls(label):
    healthy = count_calls(GAINS[label], None, 400_000)
    assert max(count_calls(GAINS[label], rate, 400_000) for rate in (0.0, 0.2, 1.0)) <= 2 * healthy


@pytest.mark.parametrize("gain", EVERY_RULE, ids=lambda gain: gain["kind"])
@pytest.mark.parametrize("accepted", [False, True])
def test_an_endless_stream_of_one_outcome_ends_at_a_bound(api, gain, accepted):
    operators = [{"id": s, "scale": s, "value": 0.5, "gain": gain} for s in ("log", "logit")]
    run = api.create({"operators": operators})
    rows = [(each["id"], accepted, 0 if accepted else "-Infinity") for each in operators] * 3000
    api.replay(run, rows)
    huge = {"proposals": 10**12, "accepted": 10**12 * accepted}
    answer = api.report(run, operators={each["id"]: huge for each in operators})
    assert codes(answer["findings"]) == ["at_bound"] * 2
    for operator in answer["operators"].values():
        assert operator["value"] > 0 and isfinite(operator["value"])
        assert operator["report_after"] > 10**6


def test_dual_averaging_on_3000_zeros_stays_positive_and_warns(api):
    run = api.create(
        {"operators": [{"id": "s", "type": "hmc", "gain": {"kind": "dual_averaging"}}]}
    )
    answer = api.replay(run, [("s", False, "-Infinity")] * 3000)
    step = answer["operators"]["s"]
    assert step["value"] == 1e-10 and step["averaged_value"] == pytest.approx(1e-10)
    assert codes(answer["findings"]) == ["at_bound"]


@pytest.mark.parametrize("kind", ["auto", "dual_averaging"])
def test_large_steps_still_shrink_a_value_that_must_stay_positive(api, kind):
    multivariate = "AdaptableVarianceMultivariateNormalOperator"
    run = api.create({"operators": [{"id": "m", "type": multivariate, "gain": {"kind": kind}}]})
    answer = api.replay(run, [("m", False, "-Infinity")] * 3000)
    assert 0 < answer["operators"]["m"]["value"] < 1e-3
