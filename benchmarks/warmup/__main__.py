"""python -m benchmarks.warmup [walk|separate|nuts|arrays]... [--cache FOLDER] [--only NAME]..."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.tables import heading, row
from benchmarks.warmup import arrays, nuts, walk
from benchmarks.warmup.measures import WRONG
from benchmarks.warmup.posteriors import DESIGNED_ON, HELD_OUT
from gainkeeper import Client
from tests.support.service import Service

SEEDS = range(1000, 1010)


def of_peer(module, peer, name):
    """A row per seed. The peers take far longer than we do, and never change."""
    file = options.cache / f"{module.__name__.rpartition('.')[2]} {name} {peer}.json"
    if not file.exists():
        file.write_text(json.dumps(module.run_peer(peer, name, SEEDS)))
    return np.array(json.loads(file.read_text()))


def cell(runs, form):
    """The median, and how many seeds gave a wrong posterior."""
    wrong = int((runs[:, 1] > WRONG).sum())
    return format(np.median(runs[:, 0]), form) + (f" ({wrong} wrong)" if wrong else "")


def walks(client, names):
    columns = (
        "Ours",
        *walk.PEERS,
        "Ours over best",
        "Our slowest",
        "Largest error",
        "Calls",
        "Warned",
    )
    heading("Evaluations until a walk is tuned", "Posterior", *columns)
    ratios = []
    for name in names:
        ours = np.array([walk.run_ours(client, name, seed) for seed in SEEDS])
        peers = [of_peer(walk, peer, name) for peer in walk.PEERS]
        ratios.append(np.median(ours[:, 0]) / min(np.median(runs[:, 0]) for runs in peers))
        worst = f"{ours[:, 0].max():,.0f}", f"{ours[:, 1].max():.1f}", f"{ours[:, 2].max():.0f}"
        cells = (cell(runs, ",.0f") for runs in (ours, *peers))
        row(name, *cells, f"{ratios[-1]:.2f}", *worst, f"{ours[:, 3].sum():.0f}")
    print(f"\nGeometric mean: {gmean(ratios):.2f}")


def separate(client, names):
    heading("A separate covariance", "Posterior", "Tuned after", "Largest error", "Warned")
    for name in (name for name in names if walk.form(name) == "dense"):
        runs = np.array([walk.run_ours(client, name, seed, separate=True) for seed in SEEDS])
        row(name, cell(runs, ",.0f"), f"{runs[:, 1].max():.1f}", f"{runs[:, 3].sum():.0f}")


def gradients(client, names):
    columns = "Ours", *nuts.PEERS, "Largest error", "Calls", "Four chains", "Their share of warm-up"
    heading("Smallest effective size per 1,000 gradients", "Posterior", *columns)
    ratios = []
    for name in names:
        ours = np.array([nuts.run_ours(client, name, seed) for seed in SEEDS])
        pooled = np.array([nuts.run_ours(client, name, seed, chains=4) for seed in SEEDS])
        peers = [of_peer(nuts, peer, name) for peer in nuts.PEERS]
        ratios.append([np.median(ours[:, 0]) / np.median(runs[:, 0]) for runs in peers])
        worst = f"{max(ours[:, 1].max(), pooled[:, 1].max()):.1f}", f"{ours[:, 3].max():.0f}"
        share = f"{np.median(pooled[:, 2]) / np.median(ours[:, 2]):.2f}"
        row(
            name,
            *(cell(runs, ".3g") for runs in (ours, *peers)),
            *worst,
            cell(pooled, ".3g"),
            share,
        )
    row("Ours over theirs", "", *(f"{ratio:.2f}" for ratio in gmean(ratios)))


def sizes(client, _names):
    heading("10,000 step sizes over 500 sweeps", "Rule", "Error", "Seconds", "Calls")
    arrays.run_ours(client, 10_000, 20, 0)  # Starts a worker.
    pairs = [
        (arrays.run_numpy(10_000, 500, s), arrays.run_ours(client, 10_000, 500, s)) for s in SEEDS
    ]
    for label, runs in zip(("Exponent 0.6", "Ours"), zip(*pairs, strict=True), strict=True):
        row(label, *(f"{figure:.3g}" for figure in np.median(runs, axis=0)))


PARTS = {"walk": walks, "separate": separate, "nuts": gradients, "arrays": sizes}
parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS)
parser.add_argument("--only", action="append", choices=DESIGNED_ON + HELD_OUT)
parser.add_argument("--cache", type=Path, help="keeps the peers' results for the next time")
options = parser.parse_args()

with (
    tempfile.TemporaryDirectory() as folder,
    Service(folder) as service,
    Client(service.url) as client,
):
    options.cache = options.cache or Path(folder)
    for part in options.parts:
        PARTS[part](client, options.only or DESIGNED_ON + HELD_OUT)
