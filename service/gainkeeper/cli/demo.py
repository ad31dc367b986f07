"""A badly started sampler under three gains, and then a model with tuned weights."""

import math
import random
from itertools import count
from typing import Any

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from gainkeeper.cli.demo_model import sample_model
from gainkeeper.cli.tables import number
from gainkeeper.cli.terminal import console, print_table, say
from gainkeeper.client import Client, LiveOperator

_GAINS: dict[str, dict[str, Any]] = {
    "exponent-1": {"gain_exponent": 1},
    "exponent-0.6": {"gain_exponent": 0.6},
    "auto": {"gain": {"kind": "auto"}},
}
_MODEL = "hierarchical"
_TARGET = 0.44
# On a standard normal, a normal step of size s is accepted with probability (2/π)·atan(2/s).
_IDEAL = 2 / math.tan(math.pi * _TARGET / 2)
_START_RATIO = 1000
_PROPOSALS_PER_TICK = 100


class _Walk:
    """Random-walk Metropolis on a standard normal."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._position = 0.0
        self.proposals = 0
        self.last_far_off = 0

    def step(self, operator: LiveOperator) -> None:
        self.proposals += 1
        if not _IDEAL / 2 <= operator.value <= 2 * _IDEAL:
            self.last_far_off = self.proposals
        proposal = self._random.gauss(self._position, operator.value)
        log_alpha = (self._position**2 - proposal**2) / 2
        accepted = self._random.expovariate(1) > -log_alpha
        if accepted:
            self._position = proposal
        operator.record(log_alpha, accepted)


def run_demo(client: Client, proposals: int, seed: int) -> None:
    prefix = _free_prefix(client)
    say(f"A random walk on a normal starts with a step {_START_RATIO:,} times too long.")
    say(f"The ideal step is {_IDEAL:.3g}. Each run stops halfway, and resumes with its gain.")
    say()
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        rows = [
            _tune(client, f"{prefix}-{label}", gain, proposals, _Walk(seed), progress)
            for label, gain in _GAINS.items()
        ]
    print_table(["Run", ">Final step", ">Within 2x after", ">Acceptance", ">Calls"], rows)
    say(f"{prefix}-{_MODEL} also tunes a covariance, an array of step sizes, and the weights.")
    if speedup := sample_model(client, f"{prefix}-{_MODEL}", proposals, seed):
        say(f"Its weights should give {speedup:.1f} times the smallest ESS per hour.")
    say(f"Look at them with `gainkeeper show {rows[0][0]}`, or on the dashboard.")


def _free_prefix(client: Client) -> str:
    """An earlier demo's runs stay as they are."""
    taken = {run.name for run in client.list_runs()}
    prefixes = (f"demo{n}" if n > 1 else "demo" for n in count(1))
    labels = [*_GAINS, _MODEL]
    return next(p for p in prefixes if taken.isdisjoint(f"{p}-{label}" for label in labels))


def _tune(
    client: Client, name: str, gain: dict[str, Any], proposals: int, walk: _Walk, progress: Progress
) -> list[str]:
    operator = {"id": "walk", "value": _START_RATIO * _IDEAL, "target_acceptance": _TARGET} | gain
    config = {"operators": [operator], "planned_steps": proposals}
    task, calls = progress.add_task(name, total=proposals), 0
    for until in (proposals // 2, proposals):
        with client.open_run(name, config, mode="resume" if walk.proposals else "create") as run:
            while walk.proposals < until:
                walk.step(run.operators["walk"])
                if walk.proposals % _PROPOSALS_PER_TICK == 0:
                    progress.update(task, completed=walk.proposals)
        calls += run.calls
    end = run.operators["walk"].progress
    settled = f"{walk.last_far_off:,}" if walk.last_far_off < proposals else "never"
    return [name, number(end.value), settled, f"{end.accepted / proposals:.3f}", f"{calls:,}"]
