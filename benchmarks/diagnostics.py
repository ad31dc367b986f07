"""How often diagnostics name a known trouble, and how often they warn of a healthy run."""

import argparse
import sys
from collections import Counter
from itertools import cycle, islice

import numpy as np

from benchmarks.diagnostic_cases import DESIGN, HELD_OUT

CORRELATIONS = (0.0, 0.9)
FIRST_SEED = 1_000
BAR = 0.05


def mistakes(cases, kind, correlation, runs, first_seed=FIRST_SEED):
    """Counted by case. The cases take turns, and a trouble is caught only under its own code."""
    wrong = Counter()
    for seed, case in enumerate(islice(cycle(cases), runs), first_seed):
        codes = case(np.random.default_rng(seed), correlation).warnings()
        if bool(codes) if kind == "healthy" else kind not in codes:
            wrong[case.__name__] += 1
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="for each figure")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--only", default="", help="only the rows that hold this text")
    options = parser.parse_args()
    missed = False
    print(f"{'share of runs flagged':37}{'independent':>12}{'correlated':>12}  mistakes")
    for name, groups in {"held out": HELD_OUT, "design": DESIGN}.items():
        for (part, kind), cases in groups.items():
            if options.only not in (row := f"{name:10}{part:11}{kind:16}"):
                continue
            wrong = [
                mistakes(cases, kind, c, options.runs, options.first_seed) for c in CORRELATIONS
            ]
            shares = [counts.total() / options.runs for counts in wrong]
            missed |= max(shares) > BAR
            row += "".join(f"{s if kind == 'healthy' else 1 - s:12.1%}" for s in shares)
            print(row, "", dict(sum(wrong, Counter())) or "", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
