"""How often diagnostics name a known trouble, and how often they flag a healthy run."""

import argparse
import sys

import numpy as np

from benchmarks.diagnostic_cases import DESIGN, HELD_OUT

CORRELATIONS = (0.0, 0.9)
FIRST_SEED = 1_000


def flagged_share(case, kind, correlation, seeds):
    """A troubled run counts only under its own code, and a healthy one under any."""
    found = [case(np.random.default_rng(seed), correlation).warnings() for seed in seeds]
    return np.mean([bool(codes) if kind == "healthy" else kind in codes for codes in found])


def meets_bar(kind, share):
    return share <= 0.05 if kind == "healthy" else share >= 0.95


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="per case and kind of noise")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--only", default="", help="only the rows that hold this text")
    options = parser.parse_args()
    seeds, misses = range(options.first_seed, options.first_seed + options.runs), 0
    print(f"{'':66}{'independent':>12}{'correlated':>12}")
    for name, cases in {"design": DESIGN, "held out": HELD_OUT}.items():
        for (part, kind), group in cases.items():
            for case in group:
                if options.only in (row := f"{name:10}{part:11}{kind:16}{case.__name__:29}"):
                    shares = [flagged_share(case, kind, rho, seeds) for rho in CORRELATIONS]
                    missed = not all(meets_bar(kind, share) for share in shares)
                    misses += missed
                    print(
                        row + "".join(f"{s:12.1%}" for s in shares) + "  MISS" * missed, flush=True
                    )
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
