"""Workers are killed at random moments, under light reports, heavy ones, reads and computations."""

import json
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Event

import psutil

from gainkeeper.schemas import limits
from tests.support.api import Api, codes
from tests.support.service import wait_until

DRAIN_SECONDS = 5
VALUES = {"gain": {"kind": "power", "exponent": 0.6}, "steps": {"count": 50_000}}


def kill_workers(service, times):
    """Gives the successes by kind, and the 503s. It ends the service, right after a last kill."""
    moments, stopping, tally = random.Random(1), Event(), Counter()
    process = psutil.Process(service.process.pid)

    def keep_sending(kind, requests):
        with Api(service.url) as api:
            for request in requests:
                while (response := api.send(*request)).status_code == 503:
                    assert codes(response.json()["findings"]) == ["worker_lost"]
                    tally[f"lost {kind}"] += 1
                assert response.is_success, service.log.read_text()[-3000:]
                tally[kind] += 1
                if stopping.wait(0.05):
                    return

    def reports(key, padding):
        writer = api.ok("PUT", f"{run}/chains/{key}")["writer"]
        for sequence in count(1):
            batch = {key: {"proposals": 1, "accepted": 0}}
            body = json.dumps({"writer": writer, "sequence": sequence, "operators": batch})
            yield "POST", f"{run}/reports", body.encode() + b" " * padding

    def kill_one():
        with suppress(psutil.NoSuchProcess):
            moments.choice(wait_until(process.children)).kill()

    def wait_for_a_success():
        before = tally["heavy"]
        wait_until(lambda: tally["heavy"] > before or any(s.done() and s.result() for s in senders))

    with Api(service.url) as api, ThreadPoolExecutor(4) as threads:
        run = api.create({"operators": [{"id": key, "value": 1} for key in ("light", "heavy")]})
        load = {
            "light": reports("light", 0),
            "heavy": reports("heavy", limits.SMALL_BODY_BYTES),
            "read": (("GET", f"{run}/diagnostics") for _ in count()),
            "long": (("POST", "/v1/gains/values", VALUES) for _ in count()),
        }
        senders = [threads.submit(keep_sending, *each) for each in load.items()]
        try:
            for _ in range(times):
                wait_for_a_success()
                time.sleep(moments.uniform(0, 0.2))
                kill_one()
        finally:
            stopping.set()
        for sender in senders:
            sender.result()
        for key, operator in api.snapshot(run)["operators"].items():
            assert operator["proposals"] == tally[key]
        assert sum(tally[f"lost {kind}"] for kind in load) <= times
        assert not tally["lost light"]

        threads.submit(api.send, "POST", "/v1/gains/values", VALUES)
        kill_one()
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(DRAIN_SECONDS + 5) == 0
    return tally
