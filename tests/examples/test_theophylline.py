import json
import signal
import subprocess
import sys

import pytest

from tests.support.api import new_name
from tests.support.needs import ROOT, reference_json, third_party
from tests.support.service import clean_environment, wait_until

HEADER = "Id,Dose,Time,Concentration\n"


def start(service, folder, name, *more, data=None):
    data = data or third_party("peers/theophylline.csv")
    example = ROOT / "examples" / "theophylline.py"
    return subprocess.Popen(
        [sys.executable, example, data, "--name", name, "--url", service.url, *more],
        cwd=folder,
        env=clean_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == status, errors
    return output, errors


@pytest.fixture(scope="module")
def unbroken(service, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("fit"), new_name()
    return folder, name, *finish(start(service, folder, name))


def test_the_fit_is_within_three_percent_of_saemix(unbroken):
    saemix = reference_json("peers/saemix_theophylline.json")["cases"][0]["mean"]
    *_, output, errors = unbroken
    fit = json.loads(output)
    for name in ("ka", "V", "CL", "sigma"):
        assert fit[name] == pytest.approx(saemix[name], rel=0.03)
    assert errors == ""


def test_the_service_tuned_the_proposals_and_kept_the_statistics(unbroken, client):
    run = client.get_run(unbroken[1])
    for operator in run.operators.values():
        assert operator.accepted / operator.proposals == pytest.approx(0.4, abs=0.03)
    assert run.statistics["noise"].count == 400
    assert run.statistics["noise"].value == pytest.approx(json.loads(unbroken[2])["sigma"] ** 2)


def test_a_fit_killed_in_every_phase_ends_on_the_same_bits(unbroken, service, api, tmp_path):
    name = new_name()

    def iterations():
        answer = api.send("GET", f"/v1/runs/{name}")
        return answer.json()["statistics"]["noise"]["count"] if answer.is_success else 0

    for moment in (2, 105, 305):
        process = start(service, tmp_path, name)
        try:
            wait_until(lambda moment=moment: iterations() >= moment)
        finally:
            process.kill()
            finish(process, -signal.SIGKILL)
    output, errors = finish(start(service, tmp_path, name))
    assert errors.startswith("Resuming after iteration 3")
    assert output == unbroken[2]
    assert api.snapshot(f"/v1/runs/{name}") == api.snapshot(f"/v1/runs/{unbroken[1]}")


def test_a_save_from_another_seed_is_not_resumed(unbroken, service):
    folder, name, *_ = unbroken
    _, errors = finish(start(service, folder, name, "--seed", "2"), status=1)
    assert "another seed" in errors


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER.replace(",", ";"), "separated by commas"),
        (f"{HEADER}1,320,0.25,NA\n", "Concentration in row 2 is 'NA'"),
        (f"{HEADER}1,320,0,25,2,84\n", "row 2 has more cells than the header"),
        (f"{HEADER}1,320,1,9\n2,320,1,7\nTotal,640,2,16\n", "Id in row 4 is 'Total'"),
    ],
)
def test_unreadable_data_is_refused_with_its_cause(service, tmp_path, text, cause):
    (data := tmp_path / "data.csv").write_text(text)
    _, errors = finish(start(service, tmp_path, new_name(), data=data), status=1)
    assert cause in errors
