"""Every route, command and page at a usual size and at ten times it: `python -m benchmarks.survey`.

Routes are timed through their client methods. Work that grows faster than its input shows as a
growth above 10.
"""

import itertools
import json
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.speed import inputs
from benchmarks.speed.measuring import latencies, spell
from gainkeeper import Client
from tests.support.browser import chromium, plot_of
from tests.support.service import COMMAND, Service, environment

POWER = {"kind": "power", "exponent": 0.7}


class Fixture:
    """A service with 50·size runs, one of which has 40·size operators and a long history."""

    def __init__(self, service, client, size):
        self.service, self.client, self.size = service, client, size
        self.operators = 40 * size
        self.config = inputs.config(self.operators) | {
            "statistics": [{"id": "s", "gain": POWER}],
            "regressions": [{"id": "r", "dimension": 7, "method": "rls"}],
            "covariances": [{"id": "c", "dimension": 12}],
        }
        for index in range(50 * size):
            client.put_run(f"other {index}", inputs.config(3))
        client.put_run("run", self.config)
        for _ in range(size):
            client.replay("run", **inputs.record(200_000, self.operators))
        self.config_file = self._file("config.json", json.dumps(self.config).encode())
        self.xml = self._file("analysis.xml", inputs.beast_xml(self.operators, 8_000 * size))
        entry = {"p": 0.5, "accept": 3, "reject": 7, "acceptFC": 3, "rejectFC": 7}
        entries = [{"id": f"op{index}"} | entry for index in range(self.operators)]
        state = "<itsabeastystatewerein version='2.0' sample='1'>\n</itsabeastystatewerein>\n"
        state += f"<!--\n{json.dumps({'operators': entries})}\n-->"
        self.state = self._file("analysis.xml.state", state.encode())

    def _file(self, name, content):
        (path := self.service.folder / name).write_bytes(content)
        return path


def methods(fixture):
    client, size, config = fixture.client, fixture.size, fixture.config
    rng, names = np.random.default_rng(size), map(str, itertools.count())
    series, draws = rng.normal(size=2000 * size).cumsum(), rng.normal(size=(300 * size, 12))
    x, y = inputs.regression_rows(700 * size, 7)
    record = inputs.record(3000 * size, fixture.operators)
    counts = {f"op{i}": {"proposals": 9, "accepted": 2} for i in range(fixture.operators)}
    live = client.open_run("run", config, mode="resume")
    client.put_snapshot("copy", snapshot := client.get_snapshot("run"))
    dual = inputs.config(fixture.operators, gain_exponent=None, gain={"kind": "dual_averaging"})
    client.put_run("dual", dual)

    def create_and_delete():
        client.put_run(name := next(names), config)
        client.delete_run(name)

    def open_and_close():
        client.open_chain("run", "other")
        client.close_chain("run", "other")

    return {
        "`health`": client.health,
        "`validate`, 40 operators": lambda: client.validate(config),
        "`gain_values`, 3,000 steps": lambda: client.gain_values(POWER, {"count": 3000 * size}),
        "`gain_updates`, 2,000": lambda: client.gain_updates(POWER, series),
        "`gain_analysis`, 1e11 steps": lambda: client.gain_analysis(POWER, steps=10**11 * size),
        "`simulate`, 30,000": lambda: client.simulate({"a": POWER}, proposals=30_000 * size),
        "`model_order`, 2,000": lambda: client.model_order(series=series, max_order=12),
        "`read_beast`, 0.8 MB": lambda: client.read_beast(fixture.xml, state=fixture.state),
        "`write_beast_state`": lambda: client.write_beast_state("run", fixture.state),
        "`list_runs`, 50": lambda: list(client.list_runs()),
        "`put_run` and `delete_run`": create_and_delete,
        "`put_run` to resume": lambda: client.put_run("run", config, mode="resume"),
        "`open_chain` and `close_chain`": open_and_close,
        "`get_run`": lambda: client.get_run("run"),
        "`get_snapshot`": lambda: client.get_snapshot("run"),
        "`put_snapshot`": lambda: client.put_snapshot(next(names), snapshot),
        "`restore`": lambda: client.restore("copy", config, snapshot),
        "`history`": lambda: client.history("run"),
        "`diagnostics`": lambda: client.diagnostics("run"),
        "`report` on every operator": lambda: client.report("run", {"operators": counts}),
        "… a statistic of 2,000": lambda: live.report(statistics={"s": series}),
        "… 700 regression rows": lambda: live.report(regressions={"r": (x, y)}),
        "… 300 draws": lambda: live.report(covariances={"c": draws}),
        "`replay`, 3,000": lambda: client.replay("run", **record),
        "`restart`": lambda: client.restart("dual", dict.fromkeys(counts)),
        "`freeze`": lambda: client.freeze("copy"),
    }


def commands(fixture):
    backups = itertools.count()

    def command(*arguments):
        return lambda: subprocess.run(
            [COMMAND, *arguments],
            cwd=fixture.service.folder,
            env=environment(url=fixture.service.url, data_dir=fixture.service.folder),
            check=True,
            capture_output=True,
        )

    return {
        "`gainkeeper --help`": command("--help"),
        "`gainkeeper check` JSON": command("check", fixture.config_file),
        "`gainkeeper check` XML": command("check", fixture.xml),
        "`gainkeeper runs`": command("runs"),
        "`gainkeeper show`": command("show", "run"),
        "`gainkeeper export`": command("export", "run", "-o", "saved.json"),
        "`gainkeeper import`": command("import", "copy", "saved.json", "--replace"),
        "`gainkeeper demo`": command("demo"),
        "`gainkeeper backup`": lambda: command("backup", f"{next(backups)}.db")(),
        "`gainkeeper restore`": command("restore", "0.db", "--replace"),
    }


def pages(fixture, browser):
    def visit(address, until):
        def call():
            with browser.new_context(base_url=fixture.service.url) as context:
                (page := context.new_page()).goto(address)
                until(page)

        return call

    def check(page):
        page.locator("input[type=file]").set_input_files(fixture.xml)
        page.get_by_text("op0").first.wait_for()

    return {
        "Page: runs": visit("/", lambda page: page.locator("tbody a").first.wait_for()),
        "Page: a run": visit("/#/runs/run", lambda page: plot_of(page, "Value")),
        "Page: explore": visit("/#/explore", lambda page: plot_of(page, "Gain")),
        "Page: check": visit("/#/check", check),
    }


@contextmanager
def calls_at(size, browser):
    with (
        tempfile.TemporaryDirectory(prefix="gainkeeper-survey-") as folder,
        Service(Path(folder)) as service,
        Client(service.url, retry_for=0) as client,
    ):
        fixture = Fixture(service, client, size)
        yield methods(fixture) | commands(fixture) | pages(fixture, browser)


def milliseconds(*calls):
    """They take turns, so that a slow spell of the machine hits all."""
    for call in calls:
        call()
    rounds = [[statistics.median(latencies(call, 0.1)) for call in calls] for _ in range(3)]
    return [1e3 * statistics.median(column) for column in zip(*rounds, strict=True)]


def main():
    print("| Call, at the usual size | Usual, ms | Ten times, ms | Growth |\n|---|---|---|---|")
    with chromium() as browser, calls_at(1, browser) as usual, calls_at(10, browser) as large:
        for name in usual:
            small, big = milliseconds(usual[name], large[name])
            print(f"| {name} | {spell(small)} | {spell(big)} | {big / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
