"""Requests past each stated limit, both just past it and as far as a body's size allows."""

import json
from contextlib import contextmanager
from typing import NamedTuple

from tests.support.api import Api
from tests.support.service import COMMAND, Service

POWER = {"kind": "power", "exponent": 1}
RUN = "/v1/runs/limits"
CONFIG = {"operators": [{"id": "w", "value": 1}], "statistics": [{"id": "s", "gain": POWER}]}


class Oversized(NamedTuple):
    what: str
    limit: str
    """As the refusal must give it, commas aside."""
    path: str
    body: object

    def content(self):
        if isinstance(self.body, bytes):
            return self.body
        return json.dumps(self.body, separators=(",", ":")).encode()

    def check(self, answer):
        assert answer.status_code in (400, 413, 422), (self.what, answer.text)
        assert self.limit in answer.json()["detail"].replace(",", ""), (self.what, answer.text)


@contextmanager
def capped_service(folder):
    """Each of its processes has 1 GB of address space, which is stricter than 1 GB of memory."""
    command = ("prlimit", f"--as={10**9}", COMMAND)
    with Service(folder, command=command, workers=1) as service, Api(service.url) as api:
        api.ok("PUT", RUN, CONFIG)
        yield api


def _config(what, limit, **config):
    return Oversized(what, limit, "/v1/validate", config)


def _gain(what, limit, gain, steps=(1,)):
    return Oversized(what, limit, "/v1/gains/values", {"gain": gain, "steps": steps})


def _observations(what, limit, observations):
    report = {"statistics": {"s": {"iteration": 1, "observations": observations}}}
    return Oversized(what, limit, f"{RUN}/reports", report)


def _replay(what, rows):
    record = {"operator": ["w"] * rows, "accepted": [True] * rows, "log_alpha": [0] * rows}
    return Oversized(what, "500000", f"{RUN}/replays", record)


def _simulation(what, limit, **request):
    return Oversized(what, limit, "/v1/simulations", {"gains": {"a": POWER}, **request})


def _named(count, **fields):
    return [{"id": str(index), **fields} for index in range(count)]


def requests():
    yield Oversized("body size", "16 MiB", "/v1/validate", b"{}".rjust(16 * 2**20 + 1))
    yield Oversized("JSON nesting", "recursion limit", "/v1/validate", b"[" * 100_000)
    yield Oversized("fields", "200000", "/v1/validate", dict.fromkeys(range(1_200_000), 0))
    yield Oversized("brackets", "1000000", "/v1/validate", [[[[[]]]]] * 1_800_000)
    yield _config("name length", "200", operators=[{"id": "x" * 201}])
    yield _config("operators", "2000", operators=_named(2001))
    yield _config("operators, far past", "2000", operators=_named(190_000))
    yield _config("statistics", "1000", statistics=_named(1001, gain=POWER))
    yield _config("dimension", "500", regressions=_named(1, dimension=501, method="rls"))
    yield _config("dense dimension", "316", covariances=_named(1, dimension=317))
    yield _config("stored numbers", "400000", covariances=_named(1000, dimension=300))
    reported = {"operators": {index: {} for index in range(190_000)}}
    yield Oversized("reported operators", "2000", f"{RUN}/reports", reported)
    yield _gain(
        "phases", "100", {"kind": "piecewise", "phases": [{"steps": 1, "gain": POWER}] * 101}
    )
    yield _gain("listed gains", "100000", {"kind": "values", "values": [1] * 100_001})
    yield _gain("steps", "500000", POWER, {"first": 1, "count": 500_001})
    yield _gain("count", str(2**53 - 1), POWER, [2**53])
    yield _observations("array size", "100000", [[0] * 100_001])
    yield _observations("array nesting", "4 dimensions", [[[[[[0]]]]]])
    yield _observations("observations", "500000", [0] * 500_001)
    yield _observations("observations, far past", "500000", [[0] * 6] * 990_000)
    yield _replay("rows", 500_001)
    yield _replay("rows, far past", 1_500_000)
    yield _simulation("simulated chains", "64", chains=65)
    yield _simulation("simulated proposals", "20000000", proposals=10**7, repeats=100)
