"""The Python client, against a live service."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

import gainkeeper
from gainkeeper import Client, RefusedError, UnavailableError
from tests.support.api import new_name, without_origin
from tests.support.needs import reference
from tests.support.service import Service

CONFIG = {
    "operators": [{"id": key, "value": 1, "gain_exponent": 0.6} for key in "xy"],
    "statistics": [{"id": "s", "gain": {"kind": "power", "exponent": 1}}],
}


def sample(run, steps):
    for step in steps:
        operator = run.operators["x" if step % 3 else "y"]
        operator.record(-operator.value * (1 + math.sin(step)), step % 4 == 0)


def test_the_public_surface_is_small_and_light():
    assert gainkeeper.__all__ == ["Client", "GainkeeperError", "RefusedError", "UnavailableError"]
    script = "import sys; from gainkeeper import Client; Client(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "fastapi", "sqlalchemy", "gainkeeper.operators"} & set(loaded)


def test_leaving_the_block_reports_what_is_pending_and_closes_the_chain(client):
    with client.open_run(name := new_name(), CONFIG) as run:
        sample(run, range(1000))
        assert client.get_run(name).steps < 1000
    view = client.get_run(name)
    assert (view.steps, view.chains) == (1000, {})
    assert sum(operator.accepted for operator in view.operators.values()) == 250


def test_a_samplers_own_failure_passes_through_after_the_last_report(client):
    def fail():
        with client.open_run(name, CONFIG) as run:
            sample(run, range(1000))
            raise ZeroDivisionError

    name = new_name()
    with pytest.raises(ZeroDivisionError):
        fail()
    assert client.get_run(name).steps == 1000


def test_a_nan_counts_as_a_rejection_with_one_warning(client):
    with client.open_run(new_name(), CONFIG) as rejected:
        for _ in range(9):
            rejected.operators["x"].record(-math.inf, False)
    with client.open_run(new_name(), CONFIG) as run, pytest.warns(RuntimeWarning) as caught:  # noqa: PT031
        for _ in range(9):
            run.operators["x"].record(math.nan, True)
    assert len(caught) == 1
    assert run.operators["x"].progress == rejected.operators["x"].progress


@pytest.mark.parametrize("lost", ["the sampler", "the run too"])
def test_a_restart_from_a_checkpoint_repeats_an_unbroken_run(client, lost):
    with client.open_run(unbroken := new_name(), CONFIG) as run:
        sample(run, range(3000))

    killed = client.open_run(name := new_name(), CONFIG)
    sample(killed, range(1234))
    checkpoint = json.loads(json.dumps(killed.checkpoint()))
    sample(killed, range(5000, 6000))
    if lost == "the run too":
        client.delete_run(name)
    with client.open_run(name, CONFIG, checkpoint=checkpoint) as run:
        sample(run, range(1234, 3000))
    assert without_origin(client.get_snapshot(name)) == without_origin(
        client.get_snapshot(unbroken)
    )


def test_a_checkpoint_never_overwrites_a_run_with_another_configuration(client):
    with client.open_run(new_name(), CONFIG) as run:
        checkpoint = run.checkpoint()
    other = client.put_run(new_name(), {"operators": [{"id": "z", "value": 1}]})
    with pytest.raises(RefusedError, match="part_dropped"):
        client.open_run(other.name, CONFIG, checkpoint=checkpoint)
    assert list(client.get_run(other.name).operators) == ["z"]


def test_a_refused_report_loses_no_pending_count(client):
    with client.open_run(name := new_name(), CONFIG) as run:
        sample(run, range(1000))
        run.report(statistics={"s": np.array([1.0, 2.0])})
        sample(run, range(3))
        with pytest.raises(RefusedError) as refusal:
            run.report(statistics={"s": [1, math.nan]})
        assert refusal.value.findings[0].path == "statistics.s.observations[0][1]"
        run.report(statistics={"s": [np.float32(3), 6]})
    assert run.statistics["s"].value == [2, 4]
    assert client.get_run(name).steps == 1003


def test_a_sampler_may_sample_on_through_an_outage(tmp_path):
    with Service(tmp_path) as service, Client(service.url, retry_for=0) as client:
        with client.open_run("outage", CONFIG, sample_through_outage=True) as run:
            sample(run, range(500))
            values = [operator.value for operator in run.operators.values()]
            service.kill()
            sample(run, range(500, 5000))
            assert [operator.value for operator in run.operators.values()] == values
            with pytest.raises(UnavailableError, match=str(service.port)):
                client.health()
            service.start()
        assert client.get_run("outage").steps == 5000


@pytest.mark.parametrize("name", ["kappa.s:gene 1", 'é "q" <b>?#%41&\'', "a..b"])
def test_names_round_trip(client, name):
    with client.open_run(name, {"operators": [{"id": name, "value": 1}]}, chain=name) as run:
        run.operators[name].record(0, True)
    assert name in [summary.name for summary in client.list_runs()]
    assert client.history(name, id=name).operators[name].count == [0, 1]


@pytest.mark.parametrize("name", ["..", "a/b", "a/chains/0", ""])
def test_a_name_cannot_reach_another_route(client, name):
    client.put_run("a", {})
    with pytest.raises(RefusedError, match="name"):
        client.put_run(name, {})


def test_the_plain_methods_reach_their_routes(client):
    gain, name = {"kind": "power", "exponent": 1}, new_name()
    assert client.health().status == "ok"
    assert client.gain_values(gain, [4]).values == [0.25]
    assert client.gain_updates(gain, np.array([2, 4])).path == [2, 3]
    assert client.validate(CONFIG).operators["x"].gain_source == "operator"
    client.put_run(name, CONFIG)
    writer = client.open_chain(name, 3).writer
    record = ["x", "x"], np.array([True, False]), np.array([0, -np.inf])
    assert client.replay(name, *record, writer=writer, sequence=1).chains["3"].sequence == 1
    client.close_chain(name, 3)
    assert client.report(name, {"operators": {"y": {"proposals": 5, "accepted": 1}}}).steps == 7
    assert not client.freeze(name, ["x"]).operators["x"].tuning
    assert client.diagnostics(name).name == name


def test_the_stateless_methods_reach_their_routes(client):
    gain = {"kind": "constant", "value": 0.5}
    assert client.gain_analysis(gain, noise_variance=4).steady_variance == pytest.approx(4 / 3)
    assert list(client.simulate({"half": gain}, proposals=100).results) == ["half"]
    series = np.random.default_rng(0).normal(size=200).cumsum()
    assert client.model_order(series=series, max_order=4).choice.bic == 1


def test_beast_files_go_in_and_come_back(client):
    xml = reference("beast/traces/resume.xml")
    state = xml.with_suffix(".1.state")
    analysis = client.read_beast(xml, state=state, beast_version="2.7")
    imported = client.put_snapshot(new_name(), analysis.snapshot)
    key = next(key for key, operator in imported.operators.items() if operator.tuning)
    report = {"operators": {key: {"proposals": 100, "accepted": 0}}}
    value = client.report(imported.name, report).operators[key].value
    assert repr(value).encode() in client.write_beast_state(imported.name, state)


def test_a_checkpoint_of_another_analysis_changes_nothing(client):
    with client.open_run(new_name(), {"operators": [{"id": "z", "value": 1}]}) as other:
        checkpoint = other.checkpoint()
    with client.open_run(name := new_name(), CONFIG) as run:
        sample(run, range(100))
    before = client.get_run(name)
    with pytest.raises(RefusedError, match="foreign_snapshot"):
        client.open_run(name, CONFIG, checkpoint=checkpoint)
    assert client.get_run(name) == before


def test_an_observation_repeated_after_an_outage_counts_once(tmp_path):
    with Service(tmp_path) as service, Client(service.url, retry_for=0) as client:
        run = client.open_run("outage", CONFIG)
        service.kill()
        for _ in range(2):
            with pytest.raises(UnavailableError):
                run.report(statistics={"s": 10})
        service.start()
        for observation in (10, 10, 40):
            run.report(statistics={"s": observation})
    assert (run.statistics["s"].count, run.statistics["s"].value) == (3, pytest.approx(20))


def test_a_packed_replay_equals_a_listed_one(client, api):
    rows = [("x", True, 0.25), ("y", False, -math.inf), ("x", False, -1 / 3), ("y", True, math.inf)]
    listed, packed = api.create(CONFIG), client.put_run(new_name(), CONFIG).name
    api.replay(listed, [*rows, *rows, ("x", False, None)])
    client.replay(packed, *zip(*rows, strict=True))
    client.replay(packed, *map(np.array, zip(*rows, strict=True)))
    client.replay(packed, ["x"], [False], [None])
    assert client.get_snapshot(packed)["operators"] == api.snapshot(listed)["operators"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ((["x", "x"], [True, True], np.array([0, np.nan])), r"log_alpha\[1\]: .*got nan"),
        ((["x", "x"], [True, True], [0.0]), r"have lengths \[2, 2, 1\]"),
        ((["x", "x"], [True, 2], [0, 0]), r"accepted\[1\]: Send 0 or 1"),
        ((["x", "x"], [True, "False"], [0, 0]), r"accepted\[1\]"),
        ((["x"], [-0.5], [True]), r"accepted\[0\]"),
        ((["x", "y", "z"], [True] * 3, [0] * 3), r"operator\[2\]: .*no operator 'z'"),
        ((["x", None], [True] * 2, [0] * 2), r"operator\[1\]"),
        (("xy", [True] * 2, [0] * 2), "operator: .*list"),
        ((np.array([["x"]]), [True], [0]), r"operator\[0\]"),
        (([], [], []), "at least 1 item"),
    ],
)
def test_a_bad_column_of_a_replay_is_named(client, columns, message):
    name = client.put_run(new_name(), CONFIG).name
    with pytest.raises(RefusedError, match=message):
        client.replay(name, *columns)
    assert client.get_run(name).steps == 0
