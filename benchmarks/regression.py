"""Accuracy, diagnostics and order choice of recursive linear estimation.

python -m benchmarks.regression [accuracy] [diagnostics] [orders]
"""

import sys

import numpy as np

from benchmarks.tables import heading, row
from gainkeeper.estimators.regression.order import compare_orders
from gainkeeper.schemas.orders import OrderRequest
from tests.support import regressions as simulated

SEEDS = range(1000, 1200)
COUNTS = [500, 1000, 2000, 5000]
AUTOREGRESSIONS = ([0.9], [1.3, -0.6], [0.5, -0.3, 0.3], simulated.AR4.tolist())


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


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, diagnostics, orders)}
    for name in sys.argv[1:] or parts:
        parts[name]()
