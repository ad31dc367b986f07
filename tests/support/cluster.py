"""A state machine: jobs with a cluster's habits, against a model of what each run must hold.

Each chain counts on an operator and a statistic of its own, so every count has an owner.
"""

import gc
import json
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from gainkeeper import Client, RefusedError
from gainkeeper.client import LiveRun
from tests.support.api import new_name
from tests.support.gateway import LOSE_RESPONSE, Gateway
from tests.support.interrupts import ctrl_c_at

CHAINS = "abc"
CONFIG = {
    "operators": [{"id": key, "value": 1, "gain_exponent": 0.6} for key in CHAINS],
    "statistics": [{"id": key, "gain": {"kind": "power", "exponent": 1}} for key in CHAINS],
}
TROUBLES = [
    [LOSE_RESPONSE],
    [LOSE_RESPONSE, (404, {}, b"404 page not found")],
    [LOSE_RESPONSE, (200, {}, b'{"status": "starting"}')],
    [(408, {}, b"")],
]


@dataclass
class Model:
    identity: object = field(default_factory=object)
    counts: Counter = field(default_factory=Counter)
    """By section and chain."""
    users: set = field(default_factory=set)
    """The chains that have ever opened it."""


@dataclass
class Save:
    name: str
    identity: object
    counts: Counter
    pending: int
    checkpoint: dict


@dataclass
class Job:
    name: str
    chain: str
    live: LiveRun | None = None
    expired: bool = False
    pending: int = 0
    save: Save | None = None


class Cluster:
    def __init__(self, gateway, client, direct, seed):
        self.seen = Counter()
        self._gateway, self._client, self._direct = gateway, client, direct
        self._random = random.Random(seed)
        pooled, lone = new_name(), new_name()
        self._jobs = [*(Job(pooled, chain) for chain in CHAINS), Job(lone, "a")]
        self._runs = {}

    def step(self):
        job = self._random.choice(self._jobs)
        if job.live is None:
            actions = {self.start: 2, self.requeue: 6, self.take_wrong_save: 2, self.rewind_all: 1}
            actions |= {self.take_a_neighbours_save: 2}
        elif job.expired:
            actions = {self.find_out: 1}
        else:
            actions = {self.sample: 6, self.observe: 6, self.interrupt: 6, self.checkpoint: 6}
            actions |= {self.kill: 5, self.close: 1, self.delete: 1}
        (action,) = self._random.choices(list(actions), list(actions.values()))
        if action != self.interrupt and self._random.random() < 0.15:
            self._gateway.plan += self._random.choice(TROUBLES)
        action(job)
        self._gateway.plan.clear()
        self.seen[action.__name__] += 1
        for name, model in self._runs.items():
            assert self._stored(name) == +model.counts, action.__name__

    def start(self, job):
        self._opened(job, self._client.open_run(job.name, CONFIG, mode="either", chain=job.chain))

    def sample(self, job):
        for _ in range(self._random.randrange(1, 30)):
            calls = job.live.calls
            job.live.operators[job.chain].record(-1, False)
            job.pending += 1
            if job.live.calls > calls:
                self._acknowledged(job)

    def observe(self, job):
        job.live.report(statistics={job.chain: self._random.random()})
        self._acknowledged(job, observations=1)

    def interrupt(self, job):
        data = {job.chain: self._random.random()}
        with ctrl_c_at(self._random.randrange(60)):
            for _ in range(3):
                job.pending += 1
                job.live.operators[job.chain].record(-1, False)
        with ctrl_c_at(self._random.randrange(120)) as ctrl_c:
            job.live.report(statistics=data)
        if ctrl_c.landed:
            job.live.report(statistics=data)
        self._acknowledged(job, observations=1)

    def checkpoint(self, job):
        model, checkpoint = self._runs[job.name], json.loads(json.dumps(job.live.checkpoint()))
        job.save = Save(job.name, model.identity, model.counts.copy(), job.pending, checkpoint)

    def kill(self, job):
        job.live = None

    def close(self, job):
        job.live.close()
        self._acknowledged(job)
        job.live = None

    def delete(self, job):
        self._direct.delete_run(job.name)
        del self._runs[job.name]
        self._expire(job.name)

    def find_out(self, job):
        with pytest.raises(RefusedError, match=r"writer_expired|run_replaced|run_not_found"):
            self._random.choice([job.live.report, job.live.checkpoint, job.live.freeze])()
        job.live = None

    def requeue(self, job):
        self._restore(job, job.save)

    def rewind_all(self, job):
        self._restore(job, job.save, rewind="all")

    def take_wrong_save(self, job):
        others = [other for other in self._jobs if other.name != job.name and other.chain == "a"]
        if job.chain == "a":
            self._restore(job, others[0].save)

    def take_a_neighbours_save(self, job):
        """With no chain open but the saver's, this would be a lone chain under a new job id."""
        other = self._random.choice([other for other in self._jobs if other is not job])
        if other.name == job.name and job.name in self._runs:
            chains = self._direct.get_run(job.name).chains
            if chains.keys() - {other.chain}:
                self._restore(job, other.save)

    def _restore(self, job, save, rewind="own"):
        if save is None:
            return
        copy = save.identity, save.checkpoint["snapshot"]["reports"], job.name
        identity = save.identity if save.name == job.name else copy
        model = self._runs.get(job.name)
        is_foreign = model is not None and model.identity != identity
        try:
            live = self._client.open_run(
                job.name, CONFIG, chain=job.chain, checkpoint=save.checkpoint, rewind=rewind
            )
        except RefusedError as refusal:
            self.seen[refusal.code] += 1
            assert is_foreign
            return
        if any(finding.code == "rejoined" for finding in live.findings):
            assert rewind == "own" and not is_foreign and model.users != {job.chain}
            self.seen["rejoined"] += 1
            self._opened(job, live)
            return

        lost = (model.counts if model else Counter()) - (Counter() if is_foreign else save.counts)
        if rewind == "own" or is_foreign:
            assert {chain for _, chain in lost} <= (set() if is_foreign else {job.chain})
            if model and model.counts.total():
                assert {chain for _, chain in save.counts - model.counts} <= {job.chain}
        else:
            self._expire(job.name)
        self.seen["rewound"] += 1
        self._runs[job.name] = Model(identity, save.counts.copy(), model.users if model else set())
        self._opened(job, live, save.pending)

    def _opened(self, job, live, pending=0):
        job.live, job.expired, job.pending = live, False, pending
        self._runs.setdefault(job.name, Model()).users.add(job.chain)

    def _acknowledged(self, job, observations=0):
        counts = self._runs[job.name].counts
        counts["operators", job.chain] += job.pending
        counts["statistics", job.chain] += observations
        job.pending = 0

    def _expire(self, name):
        for job in self._jobs:
            job.expired |= job.name == name

    def _stored(self, name):
        snapshot = self._direct.get_snapshot(name)
        fields = {"operators": "proposals", "statistics": "count"}
        return +Counter({(s, c): snapshot[s][c][fields[s]] for s in fields for c in CHAINS})


def simulate_cluster(service, steps, seed):
    """Gives how often each thing happened."""
    with Gateway(service) as gateway, Client(gateway.url) as client, Client(service.url) as direct:
        cluster = Cluster(gateway, client, direct, seed)
        for _ in range(steps):
            cluster.step()
    gc.collect()  # Interrupted connections close here, and not in a later test.
    return cluster.seen
