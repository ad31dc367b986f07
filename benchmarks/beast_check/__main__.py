"""`python -m benchmarks.beast_check FOLDER [XML...]`: about 15 minutes, unless FOLDER has the runs.

Any further analyses are judged as a group of their own, such as those of other authors.
"""

import sys
from pathlib import Path

from benchmarks.beast_check import accuracy, remedies
from benchmarks.beast_check.runs import Run, debian_examples
from tests.support.simulated_analyses import at_random

FITTED, FRESH = range(24), range(24, 44)
"""Seeds. The forecast's constants were chosen on the first, and on Debian's examples."""
REMEDIED = ["testHKY", "testTN93", "testTipDates", *(f"sim{seed}" for seed in FRESH[:7])]


def main(folder, *more):
    analyses = {
        "Debian's examples": debian_examples(),
        "Simulated, used in fitting": ((f"sim{seed}", at_random(seed)) for seed in FITTED),
        "Simulated, fresh": ((f"sim{seed}", at_random(seed)) for seed in FRESH),
        "Others": ((Path(path).stem, Path(path).read_text()) for path in more),
    }
    groups = {
        label: [run for name, xml in group if (run := Run(Path(folder, name), xml)).is_complete]
        for label, group in analyses.items()
    }
    is_accurate = accuracy.report(groups)
    chosen = [run for runs in groups.values() for run in runs if run.folder.name in REMEDIED]
    return remedies.report(chosen + groups["Others"], remedies.REMEDIES) and is_accurate


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
