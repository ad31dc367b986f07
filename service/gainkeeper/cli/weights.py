"""Tuned weights, and how the watched quantities mix, for a terminal."""

from datetime import timedelta
from math import fsum, inf

from gainkeeper.cli.tables import NONE, number
from gainkeeper.cli.terminal import print_table, say
from gainkeeper.schemas.runs import RunView
from gainkeeper.schemas.weights import QuantityView, WeightsView

_SHOWN_QUANTITIES = 30
_LONGEST_SECONDS = 10**9


def print_weights(view: RunView, weights: WeightsView) -> None:
    total = fsum(operator.weight for operator in view.operators.values())
    print_table(
        ["Operator", ">Declared", ">Tuned"],
        (
            [key, f"{view.operators[key].weight / total:.4f}", f"{probability:.4f}"]
            for key, probability in weights.probabilities.items()
        ),
    )
    slowest_first = sorted(weights.quantities.items(), key=lambda q: (q[1].guard, q[1].ess or inf))
    print_table(
        ["Quantity", ">ESS", ">Time to 200", "Guard"],
        (
            [key, number(quantity.ess, ",.0f"), _time_left(quantity), "yes" * quantity.guard]
            for key, quantity in slowest_first[:_SHOWN_QUANTITIES]
        ),
    )
    if len(slowest_first) > _SHOWN_QUANTITIES:
        say(f"--json gives all {len(slowest_first):,} quantities.")
    if weights.speedup:
        say(f"The weights should give {weights.speedup:.1f} times the smallest ESS per hour.")


def _time_left(quantity: QuantityView) -> str:
    if quantity.seconds_left is None:
        return NONE
    left = timedelta(seconds=round(min(quantity.seconds_left, _LONGEST_SECONDS)))
    return str(left) if quantity.seconds_left else "reached"
