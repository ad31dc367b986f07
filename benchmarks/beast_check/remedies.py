"""Does each remedy help? It is applied as it is worded, and BEAST runs again."""

from functools import partial
from statistics import geometric_mean, median

import numpy as np

from benchmarks import tables
from benchmarks.beast_check.accuracy import HEALTHY, TUNING_CODES
from benchmarks.beast_check.runs import Run, fold
from gainkeeper.numerics.ess import effective_sample_sizes
from tests.support.beast import gainkeeper_beast, read_log
from tests.support.simulated_analyses import with_remedies


def by_hand(run, *, state):
    findings = run.check(state=run.state.read_bytes() if state else None).findings
    return with_remedies(run.xml.read_text(), [f for f in findings if f.code in TUNING_CODES])


def by_pilot(run):
    tuned = run.folder / "tuned.xml"
    if not tuned.exists():
        gainkeeper_beast(run.folder, "tune", run.xml.name, "-o", tuned.name)
    findings = run.check(state=run.state.read_bytes()).findings
    return tuned.read_text(), [f.operators[0] for f in findings if f.code in TUNING_CODES]


def smallest_ess(run):
    _, *columns = read_log(next(run.folder.glob("*.log"))).values()
    return np.nanmin(effective_sample_sizes(np.column_stack(columns)))


def folds(run, keys):
    operators, counts = run.check().operators, run.late_counts()
    return [fold(*counts[key], operators[key].target_acceptance) for key in keys]


def report(edited, piloted):
    remedies = {
        "xml": ("The start that the XML alone suggests", partial(by_hand, state=False), edited),
        "state": ("The start that the state file suggests", partial(by_hand, state=True), edited),
        "tune": ("`gainkeeper beast tune`", by_pilot, piloted),
    }
    tables.heading(
        "Each remedy, in a second run of stock BEAST",
        *("Remedy", "Analyses", "Operators", "Nearer the target", "Within 2-fold"),
        *("Median fold off, before", "After", "Smallest ESS, after over before"),
    )
    met = True
    for name, (label, apply, runs) in remedies.items():
        before, after, gains = [], [], []
        for run in runs:
            xml, keys = apply(run)
            if keys:
                again = Run(f"{run.folder}+{name}", xml)
                before, after = before + folds(run, keys), after + folds(again, keys)
                gains.append(smallest_ess(again) / smallest_ess(run))
        improved = sum(new < old for old, new in zip(before, after, strict=True))
        tables.row(
            *(label, len(gains), len(before), improved, sum(f <= HEALTHY for f in after)),
            *(f"{median(folds_off):.1f}" for folds_off in (before, after)),
            f"{geometric_mean(gains):.1f} ({min(gains):.1f} to {max(gains):.1f})",
        )
        met &= improved >= 0.9 * len(before)
    return met
