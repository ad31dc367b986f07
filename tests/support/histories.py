"""Seeded runs through the service's own rules, without a server, and their histories."""

import json
from collections import defaultdict
from math import exp

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from gainkeeper.diagnostics.run import diagnose
from gainkeeper.operators.views import progress
from gainkeeper.runs.config import parse_config
from gainkeeper.runs.history import StoredHistory
from gainkeeper.runs.identity import Birth
from gainkeeper.runs.lifecycle import open_run
from gainkeeper.runs.replays import apply_replay, parse_replay
from gainkeeper.runs.reports import apply_report, parse_report


class Recording:
    """A run, and the points that the store would keep of it."""

    def __init__(self, config):
        self.rows = defaultdict(list)
        self._keep(
            open_run(
                Birth("run", "1", 1), "create", "refuse", None, parse_config(_body(config)), None
            )
        )

    def report(self, **parts):
        self._keep(apply_report("run", parse_report(_body(parts)), self.run))

    def replay(self, **columns):
        self._keep(apply_replay("run", parse_replay(_body(columns)), self.run))

    def findings(self):
        traces = {part: json.dumps(rows) for part, rows in self.rows.items()}
        return diagnose(StoredHistory(self.run, [], traces)).findings

    def warnings(self):
        return {finding.code for finding in self.findings() if finding.severity == "warning"}

    def _keep(self, outcome):
        self.run = outcome.run
        for part, points in outcome.points.items():
            self.rows[part] += ((*point, self.run.revision) for point in points)


def _body(document):
    return json.dumps(document).encode()


def noise(rng, shape, correlation=0.0):
    """Standard normal noise, AR(1) along the first axis."""
    shocks = rng.standard_normal(shape)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=0)


def tune(sampler, proposals, **operator):
    """Tune one operator by leased reports. `sampler(value, first, count)` gives the report."""
    recording = Recording({"operators": [{"id": "walk", **operator}]})
    made = 0
    while made < proposals:
        run = recording.run
        lease = progress(run.state.operators["walk"], run.context())
        count = min(lease.report_after, proposals - made)
        recording.report(operators={"walk": sampler(lease.value, made, count)})
        made += count
    return recording


def smooth(observations, **statistic):
    recording = Recording({"statistics": [{"id": "s", **statistic}]})
    recording.report(statistics={"s": {"iteration": 1, "observations": observations.tolist()}})
    return recording


def walk_acceptance(step):
    """Of a normal random walk on a standard normal (Gelman, Roberts and Gilks, 1996)."""
    return 2 / np.pi * np.arctan(2 / step)


def best_step(target):
    return 2 / np.tan(np.pi * target / 2)


def streaky(rng, proposals, correlation, width=None, curve=walk_acceptance):
    """Acceptances at the curve's rate, in streaks. `width` is the target's at each proposal."""
    uniforms = ndtr(noise(rng, proposals, correlation))
    widths = np.ones(proposals) if width is None else width

    def sample(value, first, count):
        rows = slice(first, first + count)
        accepted = int((uniforms[rows] < curve(value / widths[rows])).sum())
        return {"proposals": count, "accepted": accepted}

    return sample


def metropolis(rng, log_density, position=0.0):
    """A real random-walk chain in one dimension."""

    def sample(value, _first, count):
        nonlocal position
        accepted, total = 0, 0.0
        jumps, uniforms = rng.normal(0, value, count).tolist(), rng.random(count).tolist()
        for jump, uniform in zip(jumps, uniforms, strict=True):
            chance = exp(min(0, log_density(position + jump) - log_density(position)))
            total += chance
            if uniform < chance:
                position, accepted = position + jump, accepted + 1
        return {"proposals": count, "accepted": accepted, "mean_acceptance": total / count}

    return sample
