"""Accuracy, diagnostics, order choice and speed of recursive linear estimation.

python -m benchmarks.regression [accuracy] [diagnostics] [orders] [speed]
"""

import sys
import tempfile
import time
from functools import partial

import numpy as np

from benchmarks.tables import heading, row
from gainkeeper import Client
from gainkeeper.regression.order import compare_orders
from gainkeeper.schemas.orders import OrderRequest
from tests.support import regressions as simulated
from tests.support.service import Service

SEEDS = range(1000, 1200)
COUNTS = [500, 1000, 2000, 5000]
AUTOREGRESSIONS = ([0.9], [1.3, -0.6], [0.5, -0.3, 0.3], simulated.AR4.tolist())
DIMENSION, ROWS, REPEATS = 10, 100_000, 5


def accuracy():
    heading(
        f"Median squared distance from the truth after 1,000 rows, over {len(SEEDS)} runs",
        *("Regressors", "Classic", "`stochastic_gradient`", "`sign_balance`", "`rls`"),
        *("Classic ÷ `sign_balance`", "`sign_balance` ÷ `rls`", "Slope"),
    )
    for design in simulated.DESIGNS:
        classic = simulated.median_classic_error(design, SEEDS, 1000)
        (plain,) = simulated.median_errors(design, SEEDS, [1000], "stochastic_gradient")
        (rls,) = simulated.median_errors(design, SEEDS, [1000], "rls")
        course = simulated.median_errors(design, SEEDS, COUNTS, "sign_balance")
        balanced = course[COUNTS.index(1000)]
        row(
            design,
            *(f"{error:.2g}" for error in (classic, plain, balanced, rls)),
            f"{classic / balanced:.0f}",
            f"{balanced / rls:.1f}",
            f"{simulated.slope(COUNTS, course):.2f}",
        )


def diagnostics():
    heading("Faults after 1,500 rows", "Fault", "Finding", "Caught")
    for code, fault in simulated.FAULTS.items():
        caught = np.mean([code in simulated.flagged(fault(seed)) for seed in SEEDS])
        row(fault.__name__.replace("_", " "), f"`{code}`", f"{caught:.1%}")
    heading(
        "Healthy runs with any finding after 1,500 rows", "Regressors", "`sign_balance`", "`rls`"
    )
    for design in simulated.DESIGNS:
        shares = (
            np.mean([bool(simulated.flagged(simulated.healthy(s, design, method))) for s in SEEDS])
            for method in ("sign_balance", "rls")
        )
        row(design, *(f"{share:.1%}" for share in shares))


def orders():
    heading("True order found, of 0 to 10", "Lag weights", "Values", "Cost rule", "AIC", "BIC")
    for weights in AUTOREGRESSIONS:
        for length in (200, 5000):
            choices = []
            for seed in SEEDS:
                series = simulated.autoregression(np.random.default_rng(seed), weights, length)
                choice = compare_orders(OrderRequest(series=series.tolist(), max_order=10)).choice
                choices.append([choice.cost_rule, choice.aic, choice.bic])
            found = np.mean(np.array(choices) == len(weights), axis=0)
            row(weights, length, *(f"{share:.0%}" for share in found))


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def through_the_service(client, method, x, y, batch):
    config = {"regressions": [{"id": "r", "dimension": DIMENSION, "method": method}]}
    with client.open_run(f"{method}-{batch}", config, mode="either") as run:
        for first in range(0, len(y), batch):
            run.report(regressions={"r": (x[first : first + batch], y[first : first + batch])})


def speed():
    from padasip.filters import FilterNLMS, FilterRLS

    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, DIMENSION))
    y = x @ random.normal(size=DIMENSION) + random.normal(size=ROWS)
    heading(
        f"Rows a second at dimension {DIMENSION}, best of {REPEATS}, with client, HTTP and storage",
        *("Method", "Batch", "Gainkeeper", "Peer", "padasip in process", "Ratio"),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(folder) as service,
        Client(service.url) as client,
    ):
        for method, peer in (("sign_balance", FilterNLMS), ("rls", FilterRLS)):
            for batch in (1000, 10_000):
                ours = partial(through_the_service, client, method, x, y, batch)
                theirs = partial(peer(DIMENSION, mu=1.0, w="zeros").run, y, x)
                times = [(seconds(ours), seconds(theirs)) for _ in range(REPEATS)]
                rate, peer_rate = ROWS / np.min(times, axis=0)
                figures = f"{rate:,.0f}", peer.kind, f"{peer_rate:,.0f}", f"{rate / peer_rate:.1f}"
                row(f"`{method}`", f"{batch:,}", *figures)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, diagnostics, orders, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
