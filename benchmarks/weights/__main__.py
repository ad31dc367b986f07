"""Run as `taskset -c 1 python -m benchmarks.weights CACHE`. It takes about 90 minutes."""

import argparse
import json
import re
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.tables import heading, row
from benchmarks.weights import measures
from benchmarks.weights.analyses import ANALYSES
from benchmarks.weights.arms import ARMS, LONG, folder_of, measure

SEEDS, LONG_SEED = (1, 2), 3


def seconds(folder, record="time", clock="wall"):
    return json.loads((folder / f"{record}.json").read_text())[clock]


class Arm:
    """The finished runs of one analysis in one way."""

    def __init__(self, cache, name, arm, reference=None):
        folders = (folder_of(cache, name, arm, seed) for seed in (*SEEDS, LONG_SEED))
        self.folders = [folder for folder in folders if (folder / "time.json").exists()]
        samples = [measures.trees(folder) for folder in self.folders]
        self.reference = reference or [tree for sample in samples for tree in sample]
        self.columns = [measures.columns(folder) for folder in self.folders]
        self.topology = [measures.topology(sample, self.reference) for sample in samples]
        self.rates = self._rates(self.columns)
        self.tree_rates = self._rates([clades | distances for clades, distances in self.topology])

    def _rates(self, summaries):
        return [
            min(summary.ess for summary in each.values()) / seconds(folder)
            for each, folder in zip(summaries, self.folders, strict=True)
            if each
        ]

    def means(self):
        clades = [clades for clades, _ in self.topology]
        return measures.pooled(self.columns) | measures.pooled(clades)


def listed(numbers, form=".3g"):
    return ", ".join(format(number, form) for number in numbers) or "–"


def ratio(rates, stock):
    return [geometric_mean(rates) / geometric_mean(stock)] if rates and stock else []


def overhead(folder):
    found = re.search(
        r"waited for ([\d.]+) and watched for ([\d.]+\d)", (folder / "time.txt").read_text()
    )
    return (float(found[1]) + float(found[2])) / seconds(folder)


def print_gains(results):
    titles = "Analysis", "Stock", "`beast run`", "Ratio", "`tuned.xml`", "Ratio", "Pilot, s"
    heading("Smallest ESS per second of wall time, by seed", *titles)
    gains = [], []
    for name, (stock, *arms) in results.items():
        cells = []
        for arm, gained in zip(arms, gains, strict=True):
            gained += ratio(arm.rates, stock.rates)
            cells += listed(arm.rates), listed(ratio(arm.rates, stock.rates))
        pilots = (seconds(folder, "pilot") for folder in arms[1].folders)
        row(name, listed(stock.rates), *cells, listed(pilots, ".0f"))
    means = [listed([geometric_mean(gained)] if gained else []) for gained in gains]
    row("Geometric mean", "", "", means[0], "", means[1], "")


def print_trees(results):
    titles = "Analysis", "Over stock's", "Over stock's slowest column"
    heading("The trees' smallest ESS per second, for `beast run` and `tuned.xml`", *titles)
    for name, (stock, *arms) in results.items():
        cells = (
            listed(r for arm in arms for r in ratio(arm.tree_rates, rates))
            for rates in (stock.tree_rates, stock.rates)
        )
        row(name, *cells)


def print_posteriors(cache, results):
    titles = "Analysis", "Means and clades", "Root mean square", "Largest"
    heading("Standard errors from a long stock run, for stock, `beast run`, `tuned.xml`", *titles)
    for name, arms in results.items():
        long = Arm(cache, name, LONG, arms[0].reference)
        if long.folders:
            errors = [measures.differences(long.means(), a.means()) for a in arms if a.folders]
            typical = (fmean(error**2 for error in each) ** 0.5 for each in errors)
            row(name, len(errors[0]), listed(typical, ".1f"), listed(map(max, errors), ".1f"))


def print_times(results):
    heading(
        "Times",
        "Analysis",
        *ARMS,
        "Watching and waiting",
        "With `operators_disagree`",
        "Largest wall over processor time",
    )
    for name, arms in results.items():
        busy = max(seconds(f) / seconds(f, clock="cpu") for arm in arms for f in arm.folders)
        walls = (listed(map(seconds, arm.folders), ".0f") for arm in arms)
        shares = [overhead(folder) for folder in arms[1].folders]
        alarms = sum("operators_disagree" in (f / "time.txt").read_text() for f in arms[1].folders)
        row(name, *walls, listed([fmean(shares)] if shares else [], ".1%"), alarms, f"{busy:.2f}")


def report(cache, names):
    results = {}
    for name in names:
        stock = Arm(cache, name, "stock")
        if stock.folders:
            results[name] = stock, *(Arm(cache, name, arm, stock.reference) for arm in ARMS[1:])
    print_gains(results)
    print_trees(results)
    print_posteriors(cache, results)
    print_times(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for the runs, outside the project")
    parser.add_argument("--analyses", nargs="+", default=list(ANALYSES), choices=ANALYSES)
    arms = (*ARMS, LONG)
    parser.add_argument("--arms", nargs="*", default=arms, choices=arms, help="to run, if missing")
    parser.add_argument("--seeds", nargs="+", default=SEEDS, type=int, choices=SEEDS)
    parser.add_argument("--no-report", action="store_true")
    given = parser.parse_args()
    for seed in given.seeds:
        for name in given.analyses:
            for arm in given.arms:
                measure(given.cache.absolute(), name, arm, LONG_SEED if arm == LONG else seed)
    if not given.no_report:
        report(given.cache, given.analyses)


if __name__ == "__main__":
    main()
