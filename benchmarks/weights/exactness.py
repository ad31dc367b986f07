"""Run as `python -m benchmarks.weights.exactness`: BEAST against closed forms, in 6 minutes."""

import tempfile
from pathlib import Path

from benchmarks.tables import heading, row
from tests.support import closed_forms as priors
from tests.support.beast import gainkeeper_beast, stock

STEPS = 1_000_000


def shown(error):
    return "{1:.3f} ({0:.1f})".format(*error)


def each_class(folder):
    cases = priors.cases()
    errors = priors.errors_in_stock_beast(folder, STEPS, cases)
    suspect = {name: case for name, case in cases.items() if priors.needs_repair(case)}
    repaired = priors.errors_in_stock_beast(folder, STEPS, suspect, priors.repaired)
    heading("The worst mean over its true value (standard errors)", "Case", "Stock", "Repaired")
    for name in suspect:
        row(name, shown(errors.pop(name)), shown(repaired[name]))
    row(f"The worst of the other {len(errors)}", shown(max(errors.values())), "")


def whole_analyses(folder):
    wide = dict(priors.tip_cases(window=2))["BactrianTipDatesRandomWalker"]
    heading("Whole analyses", "Analysis", "Stock", "`beast run`")
    for name, case, tuning in (
        ("BEAUti's default operators on 20 taxa", priors.beauti_defaults([0] * 20), True),
        ("A tip's date, with a fixed wide window", wide, False),
    ):
        (folder / "a.xml").write_text(case.xml(3 * STEPS, tuning=tuning, rows=50_000))
        options = "-overwrite", "-seed", 1, "a.xml"
        stock(folder, *options)
        before = priors.largest_error(case, folder / "trace.log")
        gainkeeper_beast(folder, "run", *options)
        row(name, shown(before), shown(priors.largest_error(case, folder / "trace.log")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        whole_analyses(Path(name))
        each_class(Path(name))
