"""What the commands print of a SAEM fit, finished or live."""

import subprocess

from tests.support.api import new_name
from tests.support.gains import power
from tests.support.saem_fits import MODELS, as_table, simulate
from tests.support.service import COMMAND, clean_environment


def command(*arguments, given=""):
    return subprocess.run(
        [COMMAND, *arguments], input=given, env=clean_environment(), capture_output=True, text=True
    )


def test_check_gives_each_parameter_a_row():
    model = MODELS["oral dose"]
    path = simulate(model, [10, 10], 100)[1]
    path[:, 0] = 0.5
    done = command(
        "check", "-", "--exploration", "10", "--strict", given=as_table(model.names, path)
    )
    rows = {cells[0]: cells[1:] for line in done.stdout.splitlines() if (cells := line.split())}
    assert done.stdout.startswith("A SAEM fit by saemix: 10 iterations of exploration, 100 of")
    assert rows["ka"] == ["0.5", "fixed"]
    assert rows["omega2.V"][:2] == [f"{path[-1, 4]:.6g}", "-"]
    assert "warning [exploration_too_short]" in done.stdout and done.returncode == 1


def test_show_gives_names_and_iterations(client, service):
    name, statistic = new_name(), {"id": "mean", "gain": power(1), "names": ["ka", "V"]}
    with client.open_run(name, {"statistics": [statistic], "planned_steps": 100}) as run:
        run.report(statistics={"mean": [1.5, 30]})
    shown = command("show", name, "--url", service.url).stdout
    assert shown.startswith(f"{name}: 1 of 100 iterations,") and "ka = 1.5, V = 30" in shown
