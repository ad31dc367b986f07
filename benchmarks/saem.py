"""How often the check of a finished SAEM fit is right, and how long a large file takes."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.tables import heading, row
from gainkeeper.saem_files.verdict import check_fit
from tests.support.histories import noise
from tests.support.saem_fits import MODELS, arrival, as_nonmem, as_table, simulate
from tests.support.service import COMMAND

LONG, SMOOTHING = 600, 500
LEAST_CAUGHT, MOST_FALSE_ALARMS = 0.9, 0.05


def checked(model, path, exploration):
    """As saemix's table after its 100 iterations of smoothing, and as NONMEM's every tenth."""
    table = as_table(model.names, path[: exploration + 101])
    every_tenth = as_nonmem(model.names, path[: exploration + SMOOTHING + 1], exploration)
    return check_fit(table.encode(), str(exploration)), check_fit(every_tenth.encode())


def has_collapsed(model, paths):
    """By the truth: a variance ended below a hundredth of that of the data's subjects."""
    size = len(model.parameters)
    return (paths[:, -1, size : 2 * size] < np.square(model.sd) / 100).any(axis=1)


def shares_flagged(model, paths, explorations, code=None):
    flagged = [
        [
            any(p.signs if code is None else code in p.signs for p in fit.parameters)
            for fit in checked(model, path, exploration)
        ]
        for path, exploration in zip(paths, explorations, strict=True)
    ]
    return np.mean(flagged, axis=0)


def detection(fits, seed):
    """A long fit says when its exploration arrived. The other kinds repeat it, and stop sooner."""
    heading("Share of fits flagged", "Model", "Exploration", "Fits", "Every row", "Every tenth")
    missed = False
    for name, model in MODELS.items():
        drawn = fits + fits // 5
        long = simulate(model, [LONG] * drawn, SMOOTHING, seed)
        arrived, collapsed = arrival(long, LONG), has_collapsed(model, long)
        sound = np.flatnonzero(~collapsed)[:fits]
        cut = np.ceil(arrived * np.random.default_rng(seed).uniform(0.3, 0.9, drawn)).astype(int)
        ample = np.minimum(3 * arrived, LONG)
        kinds = {
            "long": (long, np.full(drawn, LONG)),
            "3 times the arrival": (simulate(model, ample, SMOOTHING, seed), ample),
            "cut short": (simulate(model, cut, SMOOTHING, seed), cut),
        }
        for kind, (paths, explorations) in kinds.items():
            shares = shares_flagged(model, paths[sound], explorations[sound])
            row(name, kind, len(sound), *(f"{share:.1%}" for share in shares))
            missed |= kind == "long" and shares.max() > MOST_FALSE_ALARMS
            missed |= kind == "cut short" and shares.min() < LEAST_CAUGHT
        if count := collapsed.sum():
            shares = shares_flagged(model, long[collapsed], [LONG] * count, "variance_collapsed")
            row(name, "long, with a collapse", count, *(f"{share:.1%}" for share in shares))
    return missed


def remaining_noise(fits, seed):
    heading(
        "Noise over that between seeds: within 2-fold (median)", "Model", "Every row", "Every tenth"
    )
    for name, model in MODELS.items():
        paths = simulate(model, [LONG] * (fits // 4), SMOOTHING, seed, data_seed=seed)
        paths = paths[~has_collapsed(model, paths)]
        results = [checked(model, path, LONG) for path in paths]
        given = np.array([[[p.noise for p in fit.parameters] for fit in r] for r in results], float)
        ratios = given / paths[:, [LONG + 100, -1]].std(axis=0, ddof=1)
        near = ((ratios > 1 / 2) & (ratios < 2)).sum(axis=(0, 2))
        shares, medians = near / np.isfinite(ratios).sum(axis=(0, 2)), np.nanmedian(ratios, (0, 2))
        row(name, *(f"{s:.0%} ({m:.1f})" for s, m in zip(shares, medians, strict=True)))


def large_file(_fits, seed):
    heading("1,000 parameters by 10,000 iterations", "File", "MB", "Wall (s)", "CPU (s)")
    gains = 1 / np.arange(-4_999, 5_001).clip(1)
    path = 5 + noise(np.random.default_rng(seed), (10_000, 1_000), 0.5) / 10
    for index in range(1, len(path)):
        path[index] = path[index - 1] + gains[index] * (path[index] - path[index - 1])
    names = [f"{kind}p{n}" for kind in ("", "omega2.") for n in range(500)]
    files = {
        "R's CSV, 15 digits": (as_table(names, path), ["--exploration", "5000"]),
        "NONMEM": (as_nonmem(names, path, 5_000, every=1), []),
    }
    with TemporaryDirectory() as folder:
        for name, (text, options) in files.items():
            (file := Path(folder, "fit")).write_text(text)
            start, used = time.perf_counter(), sum(getrusage(RUSAGE_CHILDREN)[:2])
            subprocess.run([COMMAND, "check", file, *options], check=True, capture_output=True)
            wall, cpu = time.perf_counter() - start, sum(getrusage(RUSAGE_CHILDREN)[:2]) - used
            row(name, len(text) // 10**6, f"{wall:.2f}", f"{cpu:.2f}")


def main():
    parts = {"detection": detection, "noise": remaining_noise, "speed": large_file}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--fits", type=int, default=200, help="of each kind")
    parser.add_argument("--seed", type=int, default=1_000)
    options = parser.parse_args()
    chosen = [parts[options.only]] if options.only else parts.values()
    missed = [part(options.fits, options.seed) for part in chosen]
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
