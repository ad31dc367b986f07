"""Many values in one operator, many chains in one record, and many operators in one scan."""

import json
from base64 import b64decode
from math import log

import numpy as np
import pytest

from benchmarks.warmup.arrays import run_numpy, run_ours
from tests.support.api import codes, new_name, new_run_path, places
from tests.support.tuning import walk_acceptance


def sized(size, **settings):
    return {"operators": [{"id": "w", "type": "random_walk", "size": size} | settings]}


def test_an_array_ends_closer_than_exponent_06_in_few_calls(client):
    error, _, calls = run_ours(client, 1000, 500, seed=0)
    assert error < 0.8 * run_numpy(1000, 500, seed=0)[0]
    assert calls <= 80


@pytest.mark.parametrize("gain", [{"kind": "auto"}, {"kind": "power", "exponent": 0.6}])
def test_each_value_follows_the_rule_of_a_single_one(api, gain):
    singles = [{"id": str(i), "type": "random_walk", "gain": gain} for i in range(3)]
    run = api.create({"operators": singles + sized(3, gain=gain)["operators"]})
    for sweeps, means in ((1, [0, 1, 0.5]), (1, [0, 1, 0.1]), (40, [0.2, 0.9, 0]), (9, [1, 0, 0])):
        report = {str(i): {"proposals": sweeps, "mean_acceptance": m} for i, m in enumerate(means)}
        report["w"] = {"proposals": sweeps, "array": {"mean_acceptances": means}}
        shown = api.report(run, operators=report)["operators"]
    values = np.frombuffer(b64decode(shown["w"]["values"]["float64"]))
    np.testing.assert_allclose(values, [shown[key]["value"] for key in "012"], rtol=1e-12)


def test_an_array_resumes_from_a_checkpoint_and_starts_another_run(client):
    config, rows = sized(4, values=[1, 2, 3, 4]), -np.random.default_rng(0).exponential(2, (90, 4))
    run = client.open_run(new_name(), config)
    assert run.operators["w"].value.tolist() == [1, 2, 3, 4]
    for index, row in enumerate(rows):
        if index == 47:
            saved = json.loads(json.dumps(run.checkpoint()))
        run.operators["w"].record(row)
    run.close()
    with client.open_run(run.name, config, checkpoint=saved) as resumed:
        for row in rows[47:]:
            resumed.operators["w"].record(row)
    assert saved["operators"]["w"]["proposals"] > 0
    with client.open_run(new_name(), config, start_from=run.name) as started:
        ends = [each.operators["w"].value.tolist() for each in (run, resumed, started)]
    assert ends[0] == ends[1] == ends[2]


def test_an_array_of_100000_names_the_values_at_a_bound(client):
    with client.open_run(new_name(), sized(100_000, lower=0.5)) as run:
        for _ in range(3):
            run.operators["w"].record(np.where(np.arange(100_000) == 7, -np.inf, -1))
        client.put_snapshot(new_name(), run.checkpoint()["snapshot"])
    assert "1 of the values are held at a bound, first [7]" in run.findings[-1].message


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"size": 100_001}, "size"),
        ({"values": [1, 2]}, "values"),
        ({"values": [1, 2, 9], "upper": 5}, "values[2]"),
        ({"gain": {"kind": "dual_averaging"}}, "gain"),
    ],
)
def test_a_bad_array_is_named(api, settings, place):
    findings = api.refused(422, "PUT", new_run_path(), sized(**{"size": 3} | settings))
    assert [finding["path"] for finding in findings] == [f"operators[0].{place}"]


def test_an_array_takes_only_whole_sweeps(api, client):
    run = api.create(sized(3))
    for report, place in (
        ({"accepted": 1}, ("missing_field", "array")),
        ({"array": {"mean_acceptances": [1, 1]}}, ("wrong_shape", "array.mean_acceptances")),
    ):
        body = {"operators": {"w": {"proposals": 1} | report}}
        findings = api.refused(422, "POST", f"{run}/reports", body)
        assert places(findings) == {(place[0], f"operators.w.{place[1]}")}
    replay = {"operator": ["w"], "accepted": [True], "log_alpha": [0]}
    assert codes(api.refused(422, "POST", f"{run}/replays", replay)) == ["setting_does_not_apply"]
    with client.open_run(new_name(), sized(3)) as live, pytest.raises(ValueError, match=r"\(3,\)"):
        live.operators["w"].record(-1.0, False)


@pytest.mark.parametrize("chains", [1, 64])
@pytest.mark.parametrize("kind", [np.array, list])
def test_arrays_on_a_single_value_are_many_chains(client, chains, kind):
    config = {"operators": [{"id": "w", "type": "random_walk", "dimension": 1}]}
    with client.open_run(new_name(), config) as run:
        w = run.operators["w"]
        for _ in range(100):
            w.record(kind([log(walk_acceptance(w.value))] * chains), kind([True] * chains))
    assert (w.progress.proposals, w.progress.accepted) == (100 * chains, 100 * chains)
    assert walk_acceptance(w.value) == pytest.approx(0.44, abs=0.02)


def test_a_scan_over_many_operators_makes_a_call_per_sweep(client):
    config = {"operators": [{"id": str(i), "type": "random_walk"} for i in range(1000)]}
    alone = client.open_run(new_name(), {"operators": config["operators"][:1]})
    with client.open_run(new_name(), config) as run:
        for sweep in range(8):
            for operator in (*run.operators.values(), alone.operators["0"]):
                operator.record(log(walk_acceptance(operator.value)), False)
            if sweep == 3:
                saved = run.checkpoint()
        assert run.calls <= 8
    alone.close()
    assert {operator.value for operator in run.operators.values()} == {alone.operators["0"].value}

    with client.open_run(run.name, config, checkpoint=saved) as resumed:
        for operator in [*resumed.operators.values()] * 4:
            operator.record(log(walk_acceptance(operator.value)), False)
    assert resumed.operators["0"].value == alone.operators["0"].value
