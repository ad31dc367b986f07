"""Every route, command and page at a usual size and at ten times it: `python -m benchmarks.survey`.

Name parts to time only those: methods, samplers, commands, pages. Routes are timed through their
client methods. Work that grows faster than its input shows as a growth above 10.
"""

import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import numpy as np

from benchmarks.speed import inputs
from benchmarks.speed.measuring import latencies, spell
from gainkeeper import Client
from tests.support.browser import chromium, plot_of
from tests.support.saem_fits import as_table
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
        self.log = self._file("analysis.log", inputs.trace_log(1000 * size, 37))
        names = [f"theta{index}" for index in range(13 * size)]
        fit = as_table(names, inputs.saem_trace(400, 200, len(names)))
        self.fit = self._file("allpar.csv", fit.encode())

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
    beast_files = fixture.xml, fixture.state, fixture.log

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
        "`check`, with state and 1,000 log rows": lambda: client.check(*beast_files),
        "`check`, a fit of 13 parameters": lambda: client.check(fixture.fit, exploration=400),
        "`write_beast_state`": lambda: client.write_beast_state("run", fixture.state),
        "`list_runs`, 50": lambda: list(client.list_runs()),
        "… filtered and sorted": lambda: list(client.list_runs("OTHER", sort="updated_at")),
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


def samplers(fixture):
    """Whole short runs, with every report that they make."""
    client, size, names = fixture.client, fixture.size, map("sampler {}".format, itertools.count())
    rng = np.random.default_rng(size)

    def warm_up(form, dimension):
        step = {"id": "s", "type": "nuts", "dimension": dimension, "covariance": form}
        with client.open_run(next(names), {"operators": [step]}) as run:
            for draw in rng.normal(size=(300, dimension)):
                run.operators["s"].record(-rng.exponential(0.25), draw=draw, gradient=-draw)

    def sweep(values):
        steps = {"id": "s", "type": "random_walk", "dimension": 1, "size": values}
        with client.open_run(next(names), {"operators": [steps]}) as run:
            for _ in range(100):
                run.operators["s"].record(-rng.exponential(run.operators["s"].value))

    def pick(quantities):
        config = inputs.config(12) | {
            "schedule": {"tune_weights": True},
            "quantities": [{"id": f"x{index}"} for index in range(quantities)],
        }
        x, normal = [0.0] * quantities, random.Random(size).gauss
        with client.open_run(next(names), config) as run:
            weights = run.watch(lambda: x)
            for step in range(50_000):
                operator = weights.pick()
                x[step % quantities] = normal()
                operator.record(-operator.value, step % 4 == 0)

    return {
        "300 warm-up steps, dense in 17 dimensions": lambda: warm_up("dense", 17 * size),
        "… diagonal in 3,000": lambda: warm_up("diagonal", 3000 * size),
        "100 sweeps of 7,000 step sizes": lambda: sweep(7000 * size),
        "50,000 picks, watching 23 quantities": lambda: pick(23 * size),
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

    def delete():
        fixture.client.put_run("doomed", fixture.config)
        command("delete", "--yes", "doomed")()

    return {
        "`gainkeeper --help`": command("--help"),
        "`gainkeeper check` JSON": command("check", fixture.config_file),
        "`gainkeeper check` XML": command("check", fixture.xml),
        "… with state and log": command("check", fixture.xml, fixture.state, fixture.log),
        "… a SAEM fit": command("check", fixture.fit, "--exploration", "400"),
        "`gainkeeper runs`": command("runs"),
        "`gainkeeper show`": command("show", "run"),
        "`gainkeeper export`": command("export", "run", "-o", "saved.json"),
        "`gainkeeper import`": command("import", "copy", "saved.json", "--replace"),
        "`gainkeeper delete`": delete,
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

    def drop(page, *files):
        page.locator("input[type=file]").set_input_files(files)

    def check_run(page):
        drop(page, fixture.xml, fixture.state, fixture.log)
        page.get_by_text("Operators in the state file").wait_for()

    def check_fit(page):
        drop(page, fixture.fit)
        page.get_by_label("Iterations before smoothing").fill("400")
        page.keyboard.press("Enter")
        page.locator(".plot[aria-busy=false]").first.wait_for()

    def run_of(name, title):
        return visit(f"/#/runs/{name}", lambda page: plot_of(page, title))

    client, size = fixture.client, fixture.size
    walk = {"id": "s", "type": "random_walk", "dimension": 1}
    client.put_run("dense", {"operators": [walk | {"dimension": 17 * size, "covariance": "dense"}]})
    client.put_run("array", {"operators": [walk | {"size": 7000 * size}]})
    quantities = [{"id": f"x{index}"} for index in range(23 * size)]
    tuned = {"schedule": {"tune_weights": True}, "quantities": quantities}
    client.put_run("weights", inputs.config(fixture.operators) | tuned)
    comparison = quote(json.dumps({"proposals": 20_000 * size}))
    return {
        "Page: 50 runs": visit("/", lambda page: page.locator("tbody a").first.wait_for()),
        "Page: a run of 40 operators": run_of("run", "Value"),
        "… their weights, with 23 quantities": run_of("weights", "Weights"),
        "… an array of 7,000": run_of("array", "Distribution"),
        "… correlations in 17 dimensions": run_of("dense", "Correlations"),
        "Page: explore, 20,000 proposals": visit(
            f"/#/explore?compare={comparison}", lambda page: plot_of(page, "Gain")
        ),
        "Page: check, with state and log": visit("/#/check", check_run),
        "… a fit of 13 parameters": visit("/#/check", check_fit),
    }


@contextmanager
def calls_at(size, browser, wanted):
    with (
        tempfile.TemporaryDirectory(prefix="gainkeeper-survey-") as folder,
        Service(Path(folder)) as service,
        Client(service.url, retry_for=0) as client,
    ):
        fixture = Fixture(service, client, size)
        parts = {part.__name__: part for part in (methods, samplers, commands)}
        parts["pages"] = lambda fixture: pages(fixture, browser)
        yield {
            name: call for part in wanted or parts for name, call in parts[part](fixture).items()
        }


def milliseconds(*calls):
    """They take turns, so that a slow spell of the machine hits all."""
    for call in calls:
        call()
    rounds = [[statistics.median(latencies(call, 0.1)) for call in calls] for _ in range(3)]
    return [1e3 * statistics.median(column) for column in zip(*rounds, strict=True)]


def main():
    print("| Call, at the usual size | Usual, ms | Ten times, ms | Growth |\n|---|---|---|---|")
    with (
        chromium() as browser,
        calls_at(1, browser, sys.argv[1:]) as usual,
        calls_at(10, browser, sys.argv[1:]) as large,
    ):
        for name in usual:
            small, big = milliseconds(usual[name], large[name])
            print(f"| {name} | {spell(small)} | {spell(big)} | {big / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
