"""Tuned weights over HTTP, on chains whose right weights have a closed form."""

import json

import numpy as np
import pytest

from gainkeeper.schemas import limits
from tests.support.api import Api, codes, new_run_path, places


class Refresher:
    """Operator j draws coordinate j anew with probability `rates[j]`, and takes `costs[j]` seconds.

    The coordinates are standard normal, unless a `biased` operator draws around another mean. Their
    times are 2 / (w·rate) − 1, so the slowest is fastest where w is proportional to 1 / rate.
    """

    def __init__(self, api, rates, costs=None, *, weights=None, moves=None, means=None, **more):
        self.api, self.rates = api, np.array(rates)
        self.ids = [f"op{j}" for j in range(len(rates))]
        self.costs = np.ones(len(rates)) if costs is None else np.array(costs)
        self.moves = np.arange(len(rates)) if moves is None else np.array(moves)
        self.means = np.zeros(len(rates)) if means is None else np.array(means)
        self.rng = np.random.default_rng(more.get("seed", 1))
        self.x = self.rng.normal(size=self.moves.max() + 1)
        self.config = {
            "schedule": {"tune_weights": True},
            "operators": [
                {"id": key, "weight": weight}
                for key, weight in zip(self.ids, weights or [1] * len(rates), strict=True)
            ],
            "quantities": [
                {"id": f"x{q}", "guard": q in more.get("guards", ())} for q in range(len(self.x))
            ],
        }
        self.run = more.get("run") or api.create(self.config)
        self.open(more.get("chain", "0"))

    def open(self, chain):
        self.response = self.api.ok("PUT", f"{self.run}/chains/{chain}")
        self.writer, self.sequence = self.response["writer"], 0

    @property
    def weights(self):
        return self.response["weights"]

    @property
    def probabilities(self):
        return np.array([self.weights["probabilities"].get(key, 0) for key in self.ids])

    def watch(self):
        steps = self.weights["report_after"]
        picked = self.rng.choice(len(self.ids), steps, p=self.probabilities)
        accepted = self.rng.random(steps) < self.rates[picked]
        fresh = self.rng.normal(self.means[picked])
        traced = np.arange(0, steps, self.weights["trace_every"])
        trace, changes = np.empty((len(traced), len(self.x))), np.zeros(steps)
        for q in range(len(self.x)):
            when = np.flatnonzero(accepted & (self.moves[picked] == q))
            path = np.append(self.x[q], fresh[when])
            changes[when], self.x[q] = np.diff(path), path[-1]
            trace[:, q] = path[np.searchsorted(when, traced, "right")]
        operators = {
            key: {
                "proposals": len(own),
                "seconds": len(own) * float(self.costs[j]) * 1e-6,
                "watched": len(own),
                "moved": [int(self.moves[j])],
                "sums": [own.sum()],
                "squares": [own @ own],
            }
            for j, key in enumerate(self.ids)
            if len(own := changes[picked == j])
        }
        return {"round": self.weights["round"], "operators": operators, "trace": trace.tolist()}

    def report(self, watch):
        self.sequence += 1
        parts = {"writer": self.writer, "sequence": self.sequence, "watch": watch}
        self.response = self.api.report(self.run, **parts)

    def sample(self, rounds):
        while self.weights["round"] < rounds:
            self.report(self.watch())
        return self


def test_the_weights_reach_the_optimum_and_the_gain_is_predicted(api):
    rates = np.array([0.01, 0.04, 0.2])
    chain = Refresher(api, rates, weights=[1, 10, 10]).sample(9)
    best, declared = (1 / rates) / (1 / rates).sum(), np.array([1, 10, 10]) / 21

    def slowest(weights):
        return (1 / (weights * rates)).max()

    assert slowest(chain.probabilities) < 1.25 * slowest(best)
    gain = slowest(declared) / slowest(chain.probabilities)
    assert chain.weights["speedup"] == pytest.approx(gain, rel=0.15)
    shown = api.ok("GET", chain.run)["operators"]
    assert [shown[key]["probability"] for key in chain.ids] == chain.probabilities.tolist()


def test_of_two_equal_operators_the_dear_one_falls_to_its_floor_and_weight_0_stays(api):
    chain = Refresher(api, [0.1] * 3, [1, 10, 1], weights=[1, 1, 0], moves=[0, 0, 0]).sample(9)
    assert chain.probabilities == pytest.approx([0.9, 0.1, 0], abs=0.005)
    assert chain.probabilities[1] >= 0.2 * 0.5


def test_a_cheap_useless_operator_gains_nothing_from_a_quantity_that_no_jump_explains(api):
    chain = Refresher(api, [0.02, 0.1, 0], [1, 1, 0.001])
    while chain.weights["round"] < 8:
        watch = chain.watch()
        watch["operators"]["op0"] |= {"moved": [], "sums": [], "squares": []}
        chain.report(watch)
    assert chain.probabilities[0] / chain.probabilities[1] > 0.5


@pytest.mark.parametrize(("guard_rate", "share"), [(0.005, 0.8), (0.2, 0.03 / 0.23)])
def test_a_guard_stays_about_as_fast_as_it_was_or_as_the_slowest_other(api, guard_rate, share):
    chain = Refresher(api, [0.03, guard_rate], weights=[1, 4], guards=[1]).sample(10)
    assert (chain.probabilities > np.array([1 - share, share]) / 1.15).all()


def test_the_ess_and_the_time_left_follow_the_closed_form(api):
    chain = Refresher(api, [0.002, 0.002])
    api.ok("POST", f"{chain.run}/freeze", {})
    chain.sample(9)
    assert not chain.weights["tuning"] and chain.probabilities.tolist() == [0.5, 0.5]
    history = api.ok("GET", f"{chain.run}/history")["weights"]
    assert history["steps"] == [0] and history["quantities"] == chain.weights["quantities"]
    for quantity in history["quantities"].values():
        assert quantity["ess"] == pytest.approx(0.9 * 256_000 / 2000, rel=0.35)
        assert quantity["seconds_left"] == pytest.approx(0.256 * (200 / quantity["ess"] - 1))


def test_pooled_chains_share_one_set_of_weights(api):
    first = Refresher(api, [0.01, 0.1])
    pool = [
        first,
        *(Refresher(api, [0.01, 0.1], run=first.run, chain=n, seed=n) for n in range(2, 12)),
    ]
    while first.weights["round"] < 8:
        for chain in pool:
            chain.report(chain.watch())
    assert pool[-1].probabilities[0] == pytest.approx(10 / 11, abs=0.06)
    assert len(api.snapshot(first.run)["weights"]["traces"]) == limits.TRACED_CHAINS


def test_a_biased_operator_is_found_and_both_sides_are_held(api):
    arguments = {"weights": [1, 2, 7], "moves": [0, 0, 1]}
    chain = Refresher(api, [0.05, 0.05, 0.5], means=[0.3, 0, 0], **arguments).sample(8)
    (finding,) = chain.response["findings"]
    assert finding["code"] == "operators_disagree"
    assert "'x0' is raised by 'op0' and lowered by 'op1'" in finding["message"]
    assert chain.probabilities == pytest.approx([0.1, 0.2, 0.7])
    for page in ("", "/diagnostics"):
        assert finding in api.ok("GET", chain.run + page)["findings"]

    sound = Refresher(api, [0.05, 0.05, 0.5], **arguments).sample(8)
    assert not sound.response["findings"] and sound.probabilities[2] < 0.3


@pytest.mark.parametrize(("signs", "found"), [((1, 1, 1), True), ((1, -1, 1), False)])
def test_rounds_that_are_too_weak_alone_add_up_if_they_agree(api, signs, found):
    """Three scores of 2.2 give 6.6 / √3 = 3.8, and two tests at 0.3% have the threshold 3.2."""
    chain = Refresher(api, [0.5, 0.5], moves=[0, 0]).sample(1)
    for sign in signs:
        assert not chain.response["findings"]
        watch = chain.watch()
        for jumps, score in zip(watch["operators"].values(), (2.2, -2.2), strict=True):
            jumps["sums"] = [sign * score * jumps["squares"][0] ** 0.5]
        chain.report(watch)
    assert codes(chain.response["findings"]) == ["operators_disagree"] * found


def test_burn_in_is_no_disagreement(api):
    chain = Refresher(api, [0.5, 0.5], moves=[0, 0])
    while chain.weights["round"] < 4:
        watch = chain.watch()
        count = watch["operators"]["op0"]["proposals"]
        watch["operators"]["op0"] |= {"sums": [count], "squares": [count]}
        watch["trace"] = np.linspace(0, count, len(watch["trace"]))[:, None].tolist()
        chain.report(watch)
    assert not chain.response["findings"]


def test_the_tuning_survives_a_restart_and_a_snapshot_rewinds_it(restartable):
    with Api(restartable.url) as api:
        chain = Refresher(api, [0.01, 0.1]).sample(4)
        saved, history = (
            api.ok("GET", f"{chain.run}/snapshot"),
            api.ok("GET", f"{chain.run}/history"),
        )
        watch = chain.watch()
        restartable.restart()
        chain.report(watch)
        later = api.snapshot(chain.run)["weights"]
        api.ok("POST", f"{chain.run}/restore", {"config": chain.config, "snapshot": saved})
        assert api.ok("GET", f"{chain.run}/history")["weights"] == history["weights"]
        chain.open("0")
        chain.report(watch)
        assert api.snapshot(chain.run)["weights"] == later != saved["weights"]


def test_a_resume_says_what_it_would_lose_and_a_pilot_hands_its_weights_on(api):
    chain = Refresher(api, [0.01, 0.1]).sample(4)
    started = api.ok("PUT", new_run_path(), chain.config, start_from=chain.run.rpartition("/")[2])
    assert started["weights"]["probabilities"] == chain.weights["probabilities"]

    untuned = {"operators": chain.config["operators"]}
    for config in (untuned, chain.config | {"quantities": [{"id": "other"}]}):
        assert codes(api.refused(409, "PUT", chain.run, config, mode="resume")) == [
            "setting_changed"
        ]
    reweighted = chain.config | {"operators": [{"id": "op0", "weight": 3}, {"id": "op1"}]}
    resumed = api.ok("PUT", chain.run, reweighted, mode="resume")
    assert "weights_restarted" in codes(resumed["findings"])
    api.ok("PUT", chain.run, untuned, mode="resume", on_change="switch")
    assert "weights" not in api.ok("GET", chain.run)


def test_thousands_of_awkward_columns_stay_bounded_and_the_slowest_is_paired(api):
    rates = [0.5] * 149 + [0.01]
    chain = Refresher(api, rates)
    odd = [{"id": name} for name in ("constant", "copy", "infinite", *map(str, range(1847)))]
    config = chain.config | {"quantities": chain.config["quantities"] + odd}
    chain.run = api.create(config)
    chain.open("0")
    assert 149 not in chain.weights["paired"]
    while chain.weights["round"] < 4:
        watch = chain.watch()
        watch["trace"] = [[*row, 7, row[0], None, *[0] * 1847] for row in watch["trace"]]
        chain.report(watch)
    assert 149 in chain.weights["paired"] and chain.probabilities.argmax() == 149
    assert chain.weights["quantities"]["constant"]["ess"] is None
    snapshot = api.ok("GET", f"{chain.run}/snapshot")
    assert len(json.dumps(snapshot)) < 4e6
    api.ok("PUT", f"{new_run_path()}/snapshot", snapshot)


TWO = [{"id": "a"}, {"id": "b"}]
TUNED = {"schedule": {"tune_weights": True}, "operators": TWO, "quantities": TWO}


@pytest.mark.parametrize(
    ("changes", "code", "path"),
    [
        ({"schedule": {}}, "setting_does_not_apply", "quantities"),
        ({"operators": TWO[:1]}, "setting_does_not_apply", "schedule.tune_weights"),
        ({"quantities": []}, "missing_field", "quantities"),
        ({"quantities": [{"id": "a", "guard": True}]}, "missing_field", "quantities"),
        ({"quantities": TWO[:1] * 2}, "duplicate_id", "quantities[1].id"),
    ],
)
def test_a_configuration_that_cannot_tune_is_refused(api, changes, code, path):
    assert places(api.refused(422, "POST", "/v1/validate", TUNED | changes)) == {(code, path)}


JUMPS = {"proposals": 9, "seconds": 1, "watched": 9, "sums": [1, 1], "squares": [1, 1]}


@pytest.mark.parametrize(
    ("watch", "path"),
    [
        ({"trace": [[1, 2], [3]]}, "watch.trace"),
        ({"operators": {"c": {"proposals": 1, "seconds": 1}}}, "watch.operators.c"),
        ({"operators": {"a": JUMPS | {"moved": [0, 1]}}}, "watch.operators.a.products"),
        ({"operators": {"a": JUMPS | {"moved": [0, 2]}}}, "watch.operators.a.moved"),
        ({"operators": {"a": JUMPS | {"moved": [1, 0]}}}, "watch.operators.a"),
    ],
)
def test_a_bad_watch_is_refused_and_changes_nothing(api, watch, path):
    run = api.create(TUNED)
    before, body = api.snapshot(run), {"watch": {"round": 0, "operators": {}} | watch}
    assert [f["path"] for f in api.refused(422, "POST", f"{run}/reports", body)] == [path]
    assert api.snapshot(run) == before


@pytest.mark.parametrize("size", [0, 1e-200, 1e-50, 1e89, 1e200])
@pytest.mark.parametrize("seconds", [0, 1e-320, 1e200])
def test_extreme_numbers_leave_weights_that_can_be_put_back(api, size, seconds):
    run, rng = api.create(TUNED), np.random.default_rng(1)
    jumps = {"proposals": 2000, "seconds": seconds, "watched": 50, "moved": [0, 1]}
    wild = {"sums": [1e200, 0], "squares": [1e200, 1e-300], "products": [-1e200]}
    tame = {"sums": [0, 0], "squares": [1, 1], "products": [5]}
    for index in range(3):
        trace = (size * rng.normal(size=(500, 2))).tolist()
        operators = {"a": jumps | wild, "b": jumps | tame}
        response = api.report(run, watch={"round": index, "operators": operators, "trace": trace})
    assert min(response["weights"]["probabilities"].values()) >= 0.1
    api.ok("PUT", f"{new_run_path()}/snapshot", api.snapshot(run))


def test_a_snapshot_whose_weights_do_not_fit_is_refused(api):
    snapshot = api.snapshot(Refresher(api, [0.1, 0.1]).sample(2).run)
    for field, value in (
        ("probabilities", {"op0": [1, 1]}),
        ("probabilities", {}),
        ("paired", [5]),
        ("ess", []),
        ("scores", {"places": [4], "sums": [1]}),
    ):
        broken = snapshot | {"weights": snapshot["weights"] | {field: value}}
        findings = api.refused(422, "PUT", f"{new_run_path()}/snapshot", broken)
        assert places(findings) == {("invalid_value", f"weights.{field}")}
