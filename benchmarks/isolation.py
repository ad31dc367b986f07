"""What one request at the stated limits does to other runs, and what many chains cost."""

import argparse
import http.client
import json
import multiprocessing
import random
import time
from base64 import b64encode
from functools import partial
from itertools import count, product
from statistics import median

import numpy as np
import psutil

from benchmarks.durability import DATABASES, serving
from benchmarks.tables import heading, row
from gainkeeper.schemas import limits
from tests.support.api import Api

WALK = {"operators": [{"id": "w", "type": "random_walk"}]}
ONE = json.dumps({"operators": {"w": {"proposals": 1, "accepted": 0}}}).encode()
POWER = {"kind": "power", "exponent": 1}
ENOUGH_REPORTS = 300
PAUSE_SECONDS = 0.002


def processor_seconds(pid):
    """Of all the threads of a process, by Linux's clock for it."""
    return time.clock_gettime((~pid << 3) | 2)


def bystander(port, run, clock, pipe):
    """In a process of its own. Between two messages it reports, and then sends the waits."""
    while pipe.recv():
        (connection := http.client.HTTPConnection("127.0.0.1", port)).connect()
        waits = []
        while not pipe.poll(PAUSE_SECONDS):
            started = clock()
            connection.request("POST", f"{run}/reports", ONE, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (200, True)
            waits.append(clock() - started)
        connection.close()
        pipe.recv()
        pipe.send(waits)


def requests(api):
    """Each case prepares one request, outside the measurement."""
    draw, names = random.Random(0), count()
    ids = [f"o{index}" for index in range(limits.OPERATORS)]
    wide = {"operators": [{"id": key, "type": "random_walk"} for key in ids]}
    numbers = [draw.random() for _ in range(limits.ARRAY_NUMBERS)]
    large = {"statistics": [{"id": key, "gain": POWER, "start": numbers} for key in "abcd"]}
    record = encoded(
        operator=ids * (limits.ROWS // len(ids)),
        accepted=[True] * limits.ROWS,
        log_alpha=[-1] * limits.ROWS,
    )
    draws = [[draw.randrange(9) for _ in range(316)] for _ in range(15_000)]
    many = {"statistics": [{"id": key, "gain": POWER} for key in ids[: limits.ESTIMATES]]}
    wide_run, large_run = api.create(wide), api.create(large)
    dense_run = api.create({"covariances": [{"id": "c", "dimension": 316}]})
    api.ok("POST", f"{wide_run}/replays", record)
    iterations = count(1)

    def new(suffix, body):
        return lambda: ("PUT", f"/v1/runs/new-{next(names)}{suffix}", body)

    def observe():
        observed = {"iteration": next(iterations), "observations": [numbers]}
        return "POST", f"{large_run}/reports", encoded(statistics=dict.fromkeys("abcd", observed))

    def with_history():
        api.ok("POST", f"{(run := api.create(wide))}/replays", record)
        return run

    def rewind():
        run = api.create(wide)
        snapshot = api.snapshot(run)
        api.ok("POST", f"{run}/replays", record)
        return "POST", f"{run}/restore", encoded(config=wide, snapshot=snapshot)

    def observe_many():
        observed = {"iteration": 1, "observations": [numbers[:16]] * 40}
        body = encoded(statistics=dict.fromkeys(ids[: limits.ESTIMATES], observed))
        return "POST", f"{api.create(many)}/reports", body

    batches = dict.fromkeys(ids, json.loads(ONE)["operators"]["w"])
    simulation = encoded(gains={"auto": {"kind": "auto"}}, proposals=10**7, repeats=2)
    values = encoded(gain=POWER, steps={"count": limits.ROWS})
    drawn = encoded(covariances={"c": {"draws": draws}})
    return {
        "Simulate 20 million proposals": fixed("POST", "/v1/simulations", simulation),
        "500,000 values of a gain": fixed("POST", "/v1/gains/values", values),
        "Replay 500,000 rows over 2,000 operators": lambda: (
            "POST",
            f"{api.create(wide)}/replays",
            record,
        ),
        "Report 15,000 draws of 316 numbers": fixed("POST", f"{dense_run}/reports", drawn),
        "Report 400,000 numbers of statistics": observe,
        "Report 40 observations of 1,000 statistics": observe_many,
        "Report on 2,000 operators": fixed(
            "POST", f"{wide_run}/reports", encoded(operators=batches)
        ),
        "Create 2,000 operators": new("", encoded(**wide)),
        "Import 400,000 numbers": new("/snapshot", encoded(**api.snapshot(large_run))),
        "Read 2,000 operators": fixed("GET", wide_run),
        "Snapshot of 400,000 numbers": fixed("GET", f"{large_run}/snapshot"),
        "History of 2,000 operators": fixed("GET", f"{wide_run}/history"),
        "Diagnose 2,000 operators": fixed("GET", f"{wide_run}/diagnostics"),
        "Rewind 2,000 operators with a long history": rewind,
        "Delete 2,000 operators with a long history": lambda: ("DELETE", with_history()),
    }


def requests_on_arrays_and_weights(api):
    noise, size, dimension = np.random.default_rng(0), limits.ARRAY_NUMBERS, limits.DIMENSION
    walk = WALK["operators"][0]
    array_run = api.create({"operators": [walk | {"size": size}]})
    sweeps = {"proposals": 1, "array": {"mean_acceptances": packed(noise.random(size))}}
    dense_run = api.create({"operators": [walk | {"dimension": dimension, "covariance": "dense"}]})
    draws = {"draws": packed(noise.normal(size=(2000, dimension)))}
    learnt = {"proposals": 2000, "accepted": 500, "covariance": draws}

    ids, width = [f"o{index}" for index in range(200)], limits.QUANTITIES
    config = {
        "schedule": {"tune_weights": True},
        "operators": [walk | {"id": key} for key in ids],
        "quantities": [{"id": f"q{index}"} for index in range(width)],
    }
    weights_run = api.create(config)

    def watch():
        weights = api.ok("GET", weights_run)["weights"]
        moved = sorted(set(range(width)) - set(weights["paired"]))[:150]
        jumps = {"proposals": 200, "seconds": 1, "watched": 200, "moved": moved}
        jumps |= {"sums": noise.normal(size=150).tolist(), "squares": [200.1] * 150}
        watched = {
            "round": weights["round"],
            "operators": dict.fromkeys(ids, jumps),
            "trace": packed(noise.normal(size=(128, width))),
        }
        return "POST", f"{weights_run}/reports", encoded(watch=watched)

    def restore():
        api.ok(*watch())
        body = encoded(config=config, snapshot=api.snapshot(weights_run))
        return "POST", f"{weights_run}/restore", body

    def report(run, batch):
        return fixed("POST", f"{run}/reports", encoded(operators={"w": batch}))

    return {
        "Report on an array of 100,000 values": report(array_run, sweeps),
        "Report 2,000 draws to an operator of dimension 500": report(dense_run, learnt),
        "Report one proposal of that operator": report(dense_run, {"proposals": 1, "accepted": 0}),
        "Report the jumps of 200 operators in 2,000 quantities": watch,
        "Rewind those weights": restore,
    }


def fixed(*request):
    return lambda: request


def packed(numbers):
    return {"float64": b64encode(numbers.astype("<f8").tobytes()).decode()}


def encoded(**fields):
    return json.dumps(fields, separators=(",", ":")).encode()


def stalls(service, api, options):
    by_processor = partial(processor_seconds, service.process.pid)
    clock = by_processor if options.processor_time else time.perf_counter
    pipe, far_end = multiprocessing.Pipe()
    arguments = service.port, api.create(WALK), clock, far_end
    (process := multiprocessing.Process(target=bystander, args=arguments, daemon=True)).start()

    def waits_during(prepare):
        waits = []
        while len(waits) < ENOUGH_REPORTS:
            act = prepare()
            pipe.send(True)
            act()
            pipe.send(True)
            waits += pipe.recv()
        return 1000 * np.array(waits)

    def sending(prepare):
        request = prepare()
        return lambda: api.send(*request).raise_for_status()

    cases = requests(api) | requests_on_arrays_and_weights(api)
    idle = np.percentile(waits_during(lambda: partial(time.sleep, 3)), 99)
    heading(f"Idle p99: {idle:.1f} ms", "Meanwhile", "p99, ms", "Over idle", "Longest, ms")
    for title, prepare in cases.items():
        if options.matching.lower() in title.lower():
            waits = waits_during(partial(sending, prepare))
            p99 = np.percentile(waits, 99)
            row(title, f"{p99:.1f}", f"{p99 / idle:.1f}", f"{waits.max():.0f}")
    pipe.send(False)
    process.join()


def chains(service, api, _options):
    """The processor time of the service and its workers, for a report of one draw."""
    draw, process = random.Random(0), psutil.Process(service.process.pid)

    def spent():
        return sum(processor_seconds(each.pid) for each in [process, *process.children()])

    def reporter(owned, dimension, size):
        walk = WALK["operators"][0] | {"dimension": dimension, "covariance": "dense"}
        apart = {"id": "w", "dimension": dimension}
        run = api.create({"operators": [walk]} if owned else {"covariances": [apart]})
        writers = [api.ok("PUT", f"{run}/chains/{chain}")["writer"] for chain in range(size)]
        for sent in count():
            draws = {"draws": [[draw.gauss(0, 1) for _ in range(dimension)]]}
            batch = {"proposals": 1, "accepted": sent % 2, "covariance": draws | {"version": 0}}
            parts = {"operators": {"w": batch}} if owned else {"covariances": {"w": draws}}
            sender = {"writer": writers[sent % size], "sequence": sent // size + 1}
            api.send("POST", f"{run}/reports", sender | parts).raise_for_status()
            yield

    def cost(reports, times):
        before = spent()
        for _ in range(times):
            next(reports)
        return 1000 * (spent() - before) / times

    heading("A pooled report of one draw", "Covariance", "1 chain, ms", "256 chains, ms", "Ratio")
    for owned, dimension in product((False, True), (2, 26, 200)):
        runs = reporter(owned, dimension, 1), reporter(owned, dimension, 256)
        for reports in runs:
            cost(reports, 256)
        rounds = [[cost(reports, 20) for reports in runs] for _ in range(5)]
        one, many = map(median, zip(*rounds, strict=True))
        title = f"{'In an operator' if owned else 'Separate'}, dimension {dimension}"
        row(title, f"{one:.2f}", f"{many:.2f}", f"{many / one:.2f}")


def main():
    parts = {part.__name__: part for part in (stalls, chains)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--matching", default="", help="only requests with this in their title")
    parser.add_argument(
        "--processor-time",
        action="store_true",
        help="count a wait in the service's processor time, for a machine that is busy",
    )
    options = parser.parse_args()
    with serving(options.database) as (service, _), Api(service.url) as api:
        for name in options.only:
            parts[name](service, api, options)


if __name__ == "__main__":
    main()
