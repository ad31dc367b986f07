"""Fit a one-compartment model to the theophylline data by SAEM.

The sampler and the M-step are here. The running statistics and the tuning of the proposals live in
Gainkeeper. Kill the fit at any moment and run it again: it resumes from its last save, and ends
with identical results.

    python examples/theophylline.py theophylline.csv
"""

import argparse
import csv
import json
import os
import random
import sys
from math import exp, expm1, isfinite, log, nan, sqrt
from pathlib import Path

from gainkeeper import Client, GainkeeperError

PARAMETERS = ("ka", "V", "CL")
COLUMNS = ("Id", "Dose", "Time", "Concentration")
START = {"mean": [log(1), log(20), log(0.5)], "variance": [1.0, 1.0, 1.0], "noise": 1.0}
BURN_IN, ANNEALING, EXPLORATION, ITERATIONS = 5, 150, 300, 400
COOLING = 0.97
CHAINS, SWEEPS = 5, 2
SAVE_EVERY = 20

GAIN = {
    "kind": "piecewise",
    "phases": [
        {"steps": BURN_IN, "gain": {"kind": "constant", "value": 0}},
        {"steps": EXPLORATION - BURN_IN, "gain": {"kind": "constant", "value": 1}},
        {"gain": {"kind": "power", "exponent": 1}},
    ],
}
CONFIG = {
    "operators": [
        {"id": name, "type": "random_walk", "value": 0.5, "target_acceptance": 0.4}
        for name in PARAMETERS
    ],
    "statistics": [
        {"id": name, "gain": GAIN, "planned_iterations": ITERATIONS}
        for name in ("mean", "mean_square", "noise")
    ],
}


def squared_error(subject, logs):
    """Of the subject's concentrations, given the logarithms of their ka, V and CL."""
    absorption, volume, clearance = map(exp, logs)
    elimination = clearance / volume
    slower, gap = min(absorption, elimination), abs(absorption - elimination)
    total = 0.0
    for dose, time, concentration in subject:
        # (e^(−k·t) − e^(−ka·t)) / (ka − k), in a form that holds as ka approaches k.
        curve = exp(-slower * time) * (-expm1(-gap * time) / gap if gap else time)
        total += (concentration - dose * absorption / volume * curve) ** 2
    return total


def simulate(subject, logs, model, run, rng):
    """Move one subject's parameters by Metropolis steps. Gives them and their squared error."""
    mean, variance = model["mean"], model["variance"]
    error = squared_error(subject, logs)
    for _ in range(SWEEPS):
        # A draw from the population needs no tuning, and its prior cancels.
        proposal = [rng.gauss(m, sqrt(v)) for m, v in zip(mean, variance, strict=True)]
        proposed_error = squared_error(subject, proposal)
        if -rng.expovariate(1) < (error - proposed_error) / (2 * model["noise"]):
            logs, error = proposal, proposed_error

        for i, name in enumerate(PARAMETERS):
            walk, proposal = run.operators[name], list(logs)
            proposal[i] += rng.gauss(0, walk.value)
            proposed_error = squared_error(subject, proposal)
            log_alpha = (error - proposed_error) / (2 * model["noise"])
            log_alpha += ((logs[i] - mean[i]) ** 2 - (proposal[i] - mean[i]) ** 2) / (
                2 * variance[i]
            )
            accepted = -rng.expovariate(1) < log_alpha
            walk.record(log_alpha, accepted)
            if accepted:
                logs, error = proposal, proposed_error
    return logs, error


def maximise(statistics, model, iteration):
    """The M-step. At first the variances may fall only slowly, so that the chains roam."""
    mean, mean_square = statistics["mean"].value, statistics["mean_square"].value
    floor = COOLING if iteration <= ANNEALING else 1e-6
    variance = [
        max(square - m * m, floor * old)
        for m, square, old in zip(mean, mean_square, model["variance"], strict=True)
    ]
    noise = max(statistics["noise"].value, floor * model["noise"])
    return {"mean": mean, "variance": variance, "noise": noise}


def iterate(fit, run, rng):
    subjects = fit["subjects"] * CHAINS
    moved = [
        simulate(subject, logs, fit["model"], run, rng)
        for subject, logs in zip(subjects, fit["logs"], strict=True)
    ]
    fit["logs"], errors = zip(*moved, strict=True)
    columns = list(zip(*fit["logs"], strict=True))
    run.report(
        statistics={
            "mean": [sum(column) / len(column) for column in columns],
            "mean_square": [sum(x * x for x in column) / len(column) for column in columns],
            "noise": sum(errors) / sum(map(len, subjects)),
        }
    )
    fit["iteration"] += 1
    if fit["iteration"] > BURN_IN:
        fit["model"] = maximise(run.statistics, fit["model"], fit["iteration"])


def save(path, fit, run, rng):
    """One file holds the sampler's state and the service's, so that the two always agree."""
    draft = path.with_name(f"{path.name}.new")
    with draft.open("w") as file:
        json.dump(fit | {"random": rng.getstate(), "checkpoint": run.checkpoint()}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def estimate(client, name, subjects, seed, path):
    rng = random.Random(seed)
    logs = [START["mean"]] * (len(subjects) * CHAINS)
    fit = {"subjects": subjects, "seed": seed, "iteration": 0, "model": START, "logs": logs}
    if path.exists():
        fit = json.loads(path.read_text())
        if (fit["subjects"], fit["seed"]) != (subjects, seed):
            sys.exit(f"{path} holds a fit with other data or another seed. Choose another --name.")
        version, words, spare = fit["random"]
        rng.setstate((version, tuple(words), spare))
        print(f"Resuming after iteration {fit['iteration']}.", file=sys.stderr)

    with client.open_run(name, CONFIG, checkpoint=fit.get("checkpoint")) as run:
        save(path, fit, run, rng)
        while fit["iteration"] < ITERATIONS:
            iterate(fit, run, rng)
            if fit["iteration"] % SAVE_EVERY == 0:
                save(path, fit, run, rng)
    return fit["model"]


def read_subjects(path):
    """Each subject's rows of dose, time and concentration."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = [[cell.strip() for cell in row] for row in csv.reader(file)]
    rows = [(number, row) for number, row in enumerate(lines, 1) if any(row)]
    header = [cell.capitalize() for cell in rows[0][1]] if rows else []
    if any(header.count(column) != 1 for column in COLUMNS):
        raise ValueError(
            f"the first row must name {', '.join(COLUMNS)} once each, separated by commas, "
            f"but it reads {','.join(header)[:80]!r}"
        )
    subjects = {}
    for number, row in rows[1:]:
        cells = dict(zip(header, row, strict=False))
        if any(row[len(header) :]):
            raise ValueError(f"row {number} has more cells than the header")
        # An Id must be a number too, so that a row of totals is not taken for a subject.
        subject, *sample = (read_number(cells.get(name, ""), name, number) for name in COLUMNS)
        subjects.setdefault(subject, []).append(sample)
    if len(subjects) < 2:
        raise ValueError(f"a population needs at least 2 subjects, not {len(subjects)}")
    return list(subjects.values())


def read_number(text, column, row):
    try:
        number = float(text)
    except ValueError:
        number = nan
    if not isfinite(number) or number < 0:
        raise ValueError(f"{column} in row {row} is {text!r}. Write a plain number, 0 or more")
    return number


def main():
    parser = argparse.ArgumentParser(description="Fit the theophylline model by SAEM.")
    parser.add_argument(
        "data", type=Path, help="CSV: Id, Dose (mg), Time (h), Concentration (mg/L)"
    )
    parser.add_argument("--name", default="theophylline", help="of the run, and of NAME.save.json")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--url", help="of the service; by default GAINKEEPER_URL, or port 8000 here"
    )
    options = parser.parse_args()
    try:
        subjects = read_subjects(options.data)
    except (OSError, ValueError, csv.Error) as problem:
        sys.exit(f"Cannot read {options.data} as UTF-8 CSV: {problem}.")

    try:
        with Client(options.url) as client:
            path = Path(f"{options.name}.save.json")
            model = estimate(client, options.name, subjects, options.seed, path)
            findings = client.diagnostics(options.name).findings
    except GainkeeperError as problem:
        sys.exit(str(problem))
    for finding in findings:
        print(f"{finding.path}: {finding.message} [{finding.code}]", file=sys.stderr)
    result = dict(zip(PARAMETERS, map(exp, model["mean"]), strict=True))
    result |= {f"omega2_{n}": v for n, v in zip(PARAMETERS, model["variance"], strict=True)}
    print(json.dumps(result | {"sigma": sqrt(model["noise"])}, indent=2))


if __name__ == "__main__":
    main()
