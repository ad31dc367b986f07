"""Real BEAST 2.7 on the anolis alignment, tuning itself and tuned by the service.

Run as `python -m benchmarks.beast [steps]`.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tests.support.beast import Anolis
from tests.support.service import Service

STEPS = 1_000_000
BURN_IN = 0.2
RIGHT_SIZES = {1: 0.0089, 1e-4: 88, 1e-7: 88_500}
"""By clock rate: where the slide settles in BEAST 3's pull request 218."""


def effective_size(series):
    """Geyer's initial positive sequence, as in Tracer."""
    centred = series - series.mean()
    power = abs(np.fft.rfft(centred, 2 * len(series))) ** 2
    covariance = np.fft.irfft(power)[: len(series) // 2 * 2]
    pairs = (covariance[::2] + covariance[1::2]) / covariance[0]
    positive = pairs[: np.argmax(np.append(pairs, 0) <= 0)]
    return len(series) / (2 * positive.sum() - 1)


def processor_seconds(service):
    """Of all BEAST runs so far, and of the service. A busy machine hardly changes these."""
    return np.array(
        [sum(os.times()[2:4]), sum(psutil.Process(service.process.pid).cpu_times()[:2])]
    )


def measure(analysis, service):
    start, before = time.perf_counter(), processor_seconds(service)
    printed = analysis.run()
    seconds = time.perf_counter() - start
    heights, likelihoods = (np.array(analysis.logged(c)) for c in ("tree.height", "likelihood"))
    heights, likelihoods = (s[int(BURN_IN * len(s)) :] for s in (heights, likelihoods))
    calls = re.search(r"in (\d+) calls, and BEAST waited ([\d.]+) seconds", printed)
    return {
        "slide": analysis.tuning()["slide"]["p"],
        "height": heights.mean(),
        "error": heights.std() / effective_size(heights) ** 0.5,
        "height_ess": effective_size(heights),
        "likelihood_ess": effective_size(likelihoods),
        "seconds": seconds,
        "processor": processor_seconds(service) - before,
        "calls": int(calls[1]) if calls else 0,
        "waited": float(calls[2]) if calls else 0.0,
    }


def row(clock, tuner, m):
    return (
        f"| {clock:g} | {tuner} | {m['slide']:.4g} | {m['height']:.5g} ± {m['error']:.2g} "
        f"| {m['height_ess']:.0f} | {m['likelihood_ess']:.0f} | {m['seconds']:.1f} "
        f"| {m['calls']} | {m['waited']:.2f} "
        f"| {m['processor'][0]:.1f} | {m['processor'][1]:.2f} |"
    )


def verdicts(clock, stock, served):
    miss = served["slide"] / RIGHT_SIZES[clock] - 1
    errors = (served["height"] - stock["height"]) / np.hypot(served["error"], stock["error"])
    added = served["waited"] / (served["seconds"] - served["waited"])
    yield abs(miss) < 0.1, f"the slide ends {miss:+.1%} from {RIGHT_SIZES[clock]:g} (goal: 10%)"
    yield abs(errors) < 3, f"the heights differ by {errors:+.1f} standard errors (goal: 3)"
    yield added < 0.03, f"waiting for the service adds {added:.1%} to the wall time (goal: 3%)"


def main(steps=STEPS):
    print(
        "| Clock | Tuned by | Slide | Tree height | Its ESS | Likelihood ESS | Wall, s "
        "| Calls | Waited, s | BEAST's CPU, s | Service's CPU, s |\n" + "|---" * 11 + "|"
    )
    results = []
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch, "service")) as service:
        Anolis(Path(scratch, "build"), steps=1).run()
        for clock in RIGHT_SIZES:
            pair = []
            for tuner, url in (("BEAST", None), ("service", service.url)):
                name = f"{tuner}-{clock}"
                analysis = Anolis(Path(scratch, name), url, run=name, clock=clock, steps=steps)
                pair.append(measure(analysis, service))
                print(row(clock, tuner, pair[-1]), flush=True)
            results += ((met, f"Clock {clock:g}: {text}") for met, text in verdicts(clock, *pair))
    for met, text in results:
        print("met   " if met else "MISSED", text)
    return all(met for met, _ in results)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
