"""Comparing gains on built-in targets."""

from math import log, pi, sqrt, tan
from typing import get_args

import numpy as np
import pytest
from scipy.stats import ks_2samp

from gainkeeper.schemas.simulations import Shift, TargetName
from gainkeeper.simulation.comparison import initial_state
from gainkeeper.simulation.samplers import Sampler, ideal_size
from gainkeeper.simulation.scenario import ErrorTrace, Scenario, run
from gainkeeper.simulation.targets import TARGETS, exact_draws
from tests.support.api import codes, places
from tests.support.tuning import GAINS

AUTO = {"auto": {"kind": "auto"}}


def simulate(api, gains=AUTO, **settings):
    return api.ok("POST", "/v1/simulations", {"gains": gains, **settings})


@pytest.mark.parametrize("acceptance", [0.1, 0.44, 0.9])
def test_the_ideal_size_matches_the_closed_form(acceptance):
    exact = 2 / tan(acceptance * pi / 2)
    assert ideal_size(TARGETS["normal"], acceptance) == pytest.approx(exact, rel=0.005)


@pytest.mark.parametrize("name", get_args(TargetName))
def test_each_sampler_keeps_its_targets_distribution(name):
    target, random = TARGETS[name], np.random.default_rng(0)
    size = ideal_size(target, target.acceptance, 20_000)
    stretches = [Sampler(target, stream).run(size, 50) for stream in random.spawn(1000)]
    exact = exact_draws(target, 20_000, random)[:, 0]
    assert ks_2samp([each.draws[-1] for each in stretches], exact).pvalue > 0.001
    accepted = np.mean([each.accepted for each in stretches]) / 50
    assert accepted == pytest.approx(target.acceptance, abs=0.04)


@pytest.mark.parametrize("label", GAINS)
@pytest.mark.parametrize("chains", [1, 3])
def test_a_live_run_gives_the_same_bits(api, label, chains):
    config = {
        "id": "s",
        "value": 50.0,
        "target_acceptance": 0.44,
        "gain": GAINS[label].model_dump(),
    }
    path = api.create({"operators": [config]})
    live = [api.ok("PUT", f"{path}/chains/{chain}") for chain in range(chains)]
    writers, sent = [answer["writer"] for answer in live], [0] * chains
    ends = [answer["operators"]["s"]["report_after"] for answer in live]
    scenario = Scenario(TARGETS["normal"], 60 // chains, chains)
    for at, operator, segment in run(initial_state(GAINS[label], 50.0, 0.44), scenario, (0,)):
        chain, count = ends.index(min(ends)), len(segment.draws)
        assert at == ends[chain]
        sent[chain] += 1
        report = {"proposals": count, "accepted": segment.accepted}
        report["mean_acceptance"] = segment.acceptance / count
        answer = api.report(
            path, writer=writers[chain], sequence=sent[chain], operators={"s": report}
        )["operators"]["s"]
        assert answer["value"] == operator.value
        left = scenario.proposals - at
        ends[chain] = at + min(answer["report_after"], left) if left else np.inf


def test_settling_time_and_error_weigh_each_value_by_how_long_it_held():
    error_trace = ErrorTrace(np.array([0.0, 10, 30, 40, 100]), np.array([3, 0.1, -1, 0.2, 9]))
    assert error_trace.settling_time(0, 100) == 40
    assert error_trace.error(35, 45) == pytest.approx(sqrt((1 + 0.2**2) / 2))
    shifted = error_trace.shifted(Shift(at=50, factor=10))
    assert (shifted.settling_time(0, 50), shifted.settling_time(50, 100)) == (40, np.inf)
    assert shifted.error(50, 100) == pytest.approx(log(10) - 0.2)


def test_gains_are_ranked_as_their_reach_predicts(api):
    powers = {str(e): {"kind": "power", "exponent": e, "offset": 1} for e in (1, 0.6)}
    answer = simulate(api, powers | AUTO, start_ratio=1e4)
    stuck, slow, quick = answer["results"].values()
    # Nearly every proposal fails, so exponent 1 shrinks by the target times the harmonic sum.
    shrinkage = 0.44 * sum(1 / k for k in range(2, 20_002))
    assert log(answer["start_value"] / stuck["final_value"]) == pytest.approx(shrinkage, rel=0.02)
    assert stuck["settled_after"] is None
    assert 10 * quick["settled_after"] < slow["settled_after"]
    assert quick["final_error"] < slow["final_error"] and quick["reports"] < 200
    assert quick["acceptance"] == pytest.approx(0.44, abs=0.02)


def test_the_trace_follows_a_shift(api):
    answer = simulate(api, shift={"at": 5000, "factor": 100}, proposals=10_000)
    result, ideal = answer["results"]["auto"], answer["ideal_value"]
    trace = result["trace"]
    assert len({len(column) for column in trace.values()}) == 1
    assert (trace["proposals"][0], trace["proposals"][-1]) == (0, 10_000)
    assert trace["values"][0] == pytest.approx(answer["start_value"])
    assert trace["values"][-1] == pytest.approx(100 * ideal, rel=0.2)
    assert set(trace["ideal_values"]) == {ideal, 100 * ideal}
    assert 0 < result["recovered_after"] < 1000


def test_the_seed_decides_the_answer(api):
    first, again, other = (simulate(api, proposals=500, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("target", ["hmc", "neal_funnel", "interval"])
def test_wild_settings_give_finite_numbers(api, target):
    gains = {"huge": {"kind": "values", "values": [1e12] * 5}, "stan": {"kind": "dual_averaging"}}
    wild = {"start_ratio": 1e9, "target_acceptance": 0.99, "shift": {"at": 1, "factor": 1e-9}}
    results = simulate(api, gains, target=target, proposals=50, chains=3, **wild)["results"]
    assert codes(results["huge"]["findings"]) == ["at_bound"]
    assert results["huge"]["trace"]["gains"][-1] is None


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"proposals": 10**7, "chains": 64}, ("limit_exceeded", "proposals")),
        (
            {"gains": {"d": {"kind": "dual_averaging"}}, "chains": 9},
            ("limit_exceeded", "proposals"),
        ),
        (
            {"gains": {"c": {"kind": "constant", "value": 1}}, "proposals": 10**6},
            ("limit_exceeded", "proposals"),
        ),
        ({"shift": {"at": 20_000, "factor": 2}}, ("invalid_value", "shift.at")),
    ],
)
def test_too_much_work_and_a_shift_past_the_end_are_refused(api, settings, fault):
    assert places(api.refused(422, "POST", "/v1/simulations", {"gains": AUTO} | settings)) == {
        fault
    }
