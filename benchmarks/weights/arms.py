"""The ways to run an analysis. A finished run stays in the cache, and is not repeated."""

import json
import os
import shutil
import subprocess
import time

from benchmarks.weights import analyses
from gainkeeper.beast.installation import find
from gainkeeper.cli.beast_process import CommandLine, repaired_source
from tests.support.beast import stock_command
from tests.support.service import clean_environment

ARMS = ("stock", "run", "tuned")
LONG, LONG_STEPS = "long", 5 * analyses.STEPS
"""Stock BEAST again, as the reference for the posterior."""


def folder_of(cache, name, arm, seed):
    return cache / name / f"{arm}-{seed}"


def timed(command, folder, record):
    """From start to exit. On one quiet core, the processor time of all processes is the same."""
    start, before = time.perf_counter(), sum(os.times()[2:4])
    with (folder / f"{record}.txt").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        subprocess.run(command, cwd=folder, env=clean_environment(), check=True, **streams)
    seconds = {"wall": time.perf_counter() - start, "cpu": sum(os.times()[2:4]) - before}
    (folder / f"{record}.json").write_text(json.dumps(seconds))


def measure(cache, name, arm, seed):
    folder = folder_of(cache, name, arm, seed)
    if (folder / "time.json").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    steps = LONG_STEPS if arm == LONG else analyses.STEPS
    options, file = analyses.write(name, folder, steps), folder / "analysis.xml"
    if arm in ("stock", LONG):  # It gets the same repairs, so that all arms have one posterior.
        variables = CommandLine(file, options).variables()
        file.write_bytes(repaired_source(file, variables, find(None).release).edited([]))
    elif arm == "tuned":
        pilot = ["gainkeeper", "beast", "tune", "-seed", str(100 + seed), *options, file.name]
        timed([*pilot, "-o", "tuned.xml"], folder, "pilot")
        file = folder / "tuned.xml"
    program = ["gainkeeper", "beast", "run"] if arm == "run" else stock_command()
    timed([*program, "-seed", str(seed), *options, file.name], folder, "time")
