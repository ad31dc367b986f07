"""Print the table of speed goals: `python -m benchmarks.speed [GOAL ...]`."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.speed.goals import GOALS


def main():
    parser = argparse.ArgumentParser(description="Measure Gainkeeper beside its peers.")
    parser.add_argument("goals", nargs="*", help=f"any of {', '.join(GOALS)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.goals) - set(GOALS):
        parser.error(f"unknown goals: {', '.join(unknown)}")

    load = os.getloadavg()[0]
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {load:.1f}\n")
    print("| Work | Gainkeeper | Beside | Ratio | Goal | Met |\n|---|---|---|---|---|---|")
    for name in options.goals or GOALS:
        with tempfile.TemporaryDirectory(prefix="gainkeeper-bench-") as folder:
            for row in GOALS[name](Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
