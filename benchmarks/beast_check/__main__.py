"""`python -m benchmarks.beast_check FOLDER [XML...]`: about 15 minutes, unless FOLDER has the runs.

Any further analyses are judged as a group of their own, such as those of other authors.
"""

import sys
from pathlib import Path

from benchmarks.beast_check import accuracy, remedies
from benchmarks.beast_check.runs import Run, debian_examples
from tests.support.simulated_analyses import at_random

SEEDS = range(100, 130)
"""The forecast was fitted on other seeds, and the state file's remedy on those below 124."""
PILOTED = ["testHKY", "testTipDates", *(f"sim{seed}" for seed in SEEDS[:5])]


def main(folder, *more):
    analyses = {
        "Debian's examples": debian_examples(),
        "Simulated": ((f"sim{seed}", at_random(seed)) for seed in SEEDS),
        "Others": ((Path(path).stem, Path(path).read_text()) for path in more),
    }
    groups = {
        label: [run for name, xml in group if (run := Run(Path(folder, name), xml)).is_complete]
        for label, group in analyses.items()
    }
    is_accurate = accuracy.report(groups)
    debian, simulated, others = groups.values()
    piloted = [run for run in debian + simulated if run.folder.name in PILOTED]
    return remedies.report(simulated + others, piloted) and is_accurate


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
