"""A replay's columns, and its two ways through the service."""

import math
import random
import struct
from base64 import b64encode

import pytest

from gainkeeper.schemas import limits
from tests.support.api import places

GAINS = [{"kind": "power", "exponent": 0.6}, {"kind": "auto"}, {"kind": "dual_averaging"}]
CONFIG = {"operators": [{"id": gain["kind"], "value": 1, "gain": gain} for gain in GAINS]}


def base64(code, *numbers):
    return b64encode(struct.pack(f"<{len(numbers)}{code}", *numbers)).decode()


def operators(ids, *places):
    return {"ids": ids, "uint16": base64("H", *places)}


PACKED = {
    "operator": operators(["auto", "power"], 1, 0, 1),
    "accepted": {"uint8": base64("B", 1, 0, 0)},
    "log_alpha": {"float64": base64("d", 0.5, -math.inf, -2)},
}
LISTED = {
    "operator": ["power", "auto", "power"],
    "accepted": [True, False, False],
    "log_alpha": [0.5, "-Infinity", -2],
}


def tuning(api, run):
    traces = api.ok("GET", f"{run}/history", points=4000)["operators"]
    return api.snapshot(run)["operators"], [t | {"revision": None} for t in traces.values()]


def test_a_long_replay_in_a_worker_equals_short_ones_in_the_service(api):
    rng = random.Random(0)
    rows = [
        (rng.choice(GAINS)["kind"], rng.random() < 0.3, -rng.expovariate(0.3)) for _ in range(6000)
    ]
    whole, cut = api.create(CONFIG), api.create(CONFIG)
    api.replay(whole, rows)
    for first in range(0, len(rows), 500):
        api.replay(cut, rows[first : first + 500])
    assert tuning(api, cut) == tuning(api, whole)


@pytest.mark.parametrize("packed", [*([column] for column in PACKED), list(PACKED)])
def test_any_column_may_be_packed(api, packed):
    plain, mixed = api.create(CONFIG), api.create(CONFIG)
    api.ok("POST", f"{plain}/replays", LISTED)
    api.ok("POST", f"{mixed}/replays", LISTED | {column: PACKED[column] for column in packed})
    assert tuning(api, mixed) == tuning(api, plain)


@pytest.mark.parametrize(
    ("column", "given", "code", "path"),
    [
        ("operator", operators(["auto"], 0, 0, 1), "invalid_value", "operator[2]"),
        ("operator", operators(["auto", "auto"], 0, 0, 1), "invalid_value", "operator"),
        ("operator", operators(["auto", "otto"], 0, 1, 1), "unknown_operator", "operator[1]"),
        ("operator", operators(["auto", "x"], 0, 0, 0), "unknown_operator", "operator.ids[1]"),
        ("operator", operators(["auto"]), "wrong_shape", "operator.uint16"),
        ("operator", {"ids": ["auto"], "uint16": "AAAA"}, "wrong_shape", "operator.uint16"),
        ("operator", {"ids": ["auto"], "uint16": "0, é"}, "invalid_value", "operator.uint16"),
        ("operator", {"uint16": "AAA="}, "missing_field", "operator.ids"),
        ("operator", operators(["auto"], *[0] * 500_001), "limit_exceeded", "operator.uint16"),
        ("operator", [*map(str, range(limits.OPERATORS + 1))], "limit_exceeded", "operator"),
        ("accepted", {"uint8": base64("B", 1, 2, 0)}, "invalid_value", "accepted[1]"),
        ("accepted", {"uint8": base64("B", 1, 0)}, "wrong_shape", "accepted.uint8"),
        ("accepted", [True], "wrong_shape", ""),
        ("log_alpha", {"float64": base64("d", 0, 0, math.nan)}, "invalid_value", "log_alpha[2]"),
    ],
)
def test_a_bad_packed_column_is_named(api, column, given, code, path):
    run = api.create(CONFIG)
    findings = api.refused(422, "POST", f"{run}/replays", PACKED | {column: given})
    assert places(findings) == {(code, path)}
    assert api.ok("GET", run)["steps"] == 0


def test_history_shows_the_settled_value_once_tuning_ends_within_a_replay(api):
    config = CONFIG | {"schedule": {"tune_until": 5}}
    rows = [("dual_averaging", True, -0.1 * row) for row in range(8)]
    whole, cut = api.create(config), api.create(config)
    api.replay(whole, rows)
    for row in rows:
        api.replay(cut, [row])
    assert tuning(api, whole) == tuning(api, cut)
