"""Run as `python -m benchmarks.weights.speed`: fixed costs, at the usual size and ten times it."""

import json
import tempfile
import time
from base64 import b64encode
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from benchmarks.tables import heading, row
from benchmarks.weights.arms import timed
from tests.support import closed_forms as priors
from tests.support.api import Api
from tests.support.beast import stock_command
from tests.support.service import Service

OPERATORS, COLUMNS_EACH, ROUNDS = (20, 200), 5, 6


def start_up(folder, operators):
    case = reduce(add, (priors.gamma(f"x{index}", COLUMNS_EACH) for index in range(operators)))
    (folder / "a.xml").write_text(case.xml(1000, tuning=True, rows=1))
    for command in (
        [*stock_command(), "-overwrite"],
        ["gainkeeper", "beast", "run", "-overwrite"],
        ["gainkeeper", "beast", "tune", "--max-steps", "1000", "-o", "tuned.xml"],
    ):
        timed([*command, "a.xml"], folder, "time")
        yield f"{json.loads((folder / 'time.json').read_text())['wall']:.1f}"


def watch(weights, rng):
    """Each operator draws its own columns anew."""
    operators = {}
    for index, (key, share) in enumerate(weights["probabilities"].items()):
        moved = list(range(index * COLUMNS_EACH, (index + 1) * COLUMNS_EACH))
        count = int(share * weights["report_after"]) + 1
        paired = len(set(moved).intersection(weights["paired"]))
        operators[key] = {
            **{"proposals": count, "watched": count, "seconds": count * 1e-5, "moved": moved},
            "sums": [0] * COLUMNS_EACH,
            "squares": [2 * count] * COLUMNS_EACH,
            "products": [0] * (paired * (paired - 1) // 2),
        }
    shape = weights["report_after"] // weights["trace_every"] + 1, len(weights["quantities"])
    trace = {"float64": b64encode(rng.normal(size=shape).tobytes()).decode()}
    return {"round": weights["round"], "operators": operators, "trace": trace}


def update_seconds(api, operators):
    """Of the report that ends the last round, and so moves the weights."""
    run = api.create(
        {
            "schedule": {"tune_weights": True},
            "operators": [{"id": str(index)} for index in range(operators)],
            "quantities": [{"id": str(index)} for index in range(operators * COLUMNS_EACH)],
        }
    )
    weights, rng = api.ok("GET", run)["weights"], np.random.default_rng(1)
    while weights["round"] < ROUNDS:
        report, start = watch(weights, rng), time.perf_counter()
        weights = api.report(run, watch=report)["weights"]
    return f"{time.perf_counter() - start:.2f}"


if __name__ == "__main__":
    titles = "Operators", "Columns", "Stock", "`beast run`", "`beast tune`", "An update"
    heading("Seconds for 1,000 steps, and for an update of the weights over HTTP", *titles)
    with tempfile.TemporaryDirectory() as name, Service(Path(name, "service")) as service:
        for count in OPERATORS:
            starts = list(start_up(Path(name), count))
            with Api(service.url) as api:
                row(count, count * COLUMNS_EACH, *starts, update_seconds(api, count))
