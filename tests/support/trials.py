"""Failures under load. The tests run each briefly, and `benchmarks.durability` at full size."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from tests.support.api import Api, codes, new_run_path
from tests.support.crowd import Crowd
from tests.support.cutting import CuttingProxy
from tests.support.service import Service, wait_until


def disturb(url, disturbance, times):
    """Disturb 32 clients at random moments, each time after all have got through again."""
    moments = random.Random(1)
    with Crowd(url) as crowd:
        for _ in range(times):
            time.sleep(moments.uniform(0, 0.1))
            crowd.disturb(disturbance)
    assert crowd.retries >= times, "The disturbances went unnoticed"
    return crowd


def kill_service(service, times):
    return disturb(service.url, service.restart, times)


def crash_postgres(service, postgres, times):
    def crash():
        postgres.crash()
        postgres.start()

    return disturb(service.url, crash, times)


def drop_answers(service, times):
    with CuttingProxy(service.port) as proxy:
        return disturb(f"http://127.0.0.1:{proxy.port}", lambda: proxy.drop_answer(b" 200 "), times)


def drop_commit_answers(folder, postgres, times):
    """PostgreSQL has committed, but the service never hears so."""
    with CuttingProxy(postgres.port) as proxy:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{proxy.port}/")
        with Service(folder, database_url=url) as service:
            return disturb(service.url, lambda: proxy.drop_answer(b"COMMIT"), times)


def fill_disk(service, fill, free):
    """New runs use up what room `fill` leaves. The service is never restarted."""
    numbers = random.Random(1)
    start = [numbers.random() for _ in range(500)]
    config = {"statistics": [{"id": "s", "gain": {"kind": "power", "exponent": 1}, "start": start}]}
    with Api(service.url) as api, Crowd(service.url) as crowd:
        created = [api.create(config)]
        fill()
        while (answer := api.send("PUT", run := new_run_path(), config)).is_success:
            created.append(run)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        assert codes(answer.json()["findings"]) == ["database_unavailable"]
        free()
        crowd.wait_for_all()
        created.append(api.create(config))
        for run in created:
            assert api.snapshot(run)["statistics"]["s"]["value"] == start
    return crowd


MIXED_RUN = {
    "schedule": {"auto_optimize_delay": 20},
    "operators": [
        {"id": "walk", "type": "random_walk", "value": 1},
        {"id": "auto", "value": 1, "gain": {"kind": "auto"}},
        {"id": "step", "type": "hmc", "value": 0.1, "gain": {"kind": "dual_averaging"}},
    ],
    "statistics": [{"id": "s", "gain": {"kind": "power", "exponent": 0.7}, "start": [0, 0]}],
}


def _mixed_requests():
    """Reports, and replays, which take the other way to the database: through a worker."""
    draw, iterations = random.Random(1), count(1)
    for sequence in count(1):
        if sequence % 7 == 0:
            record = {"operator": ["walk"] * 5, "accepted": [True, False] * 2 + [False]}
            yield "replays", record | {"log_alpha": [draw.gauss(-1, 1) for _ in range(5)]}
            continue
        operators = {
            operator["id"]: {"proposals": 3, "accepted": 1, "mean_acceptance": draw.random()}
            for operator in MIXED_RUN["operators"]
        }
        observed = {"iteration": next(iterations), "observations": [[draw.random(), sequence]]}
        yield "reports", {"operators": operators, "statistics": {"s": observed}}


def alternate(services, requests):
    """Send the same requests to the services in turn, and give every answer and the final state.

    Of several services, the first is killed halfway, with a request in flight.
    """
    answers, run = [], "/v1/runs/mixed"
    with Api(services[0].url) as first, Api(services[-1].url) as last:
        first.ok("PUT", run, MIXED_RUN)
        writer = last.ok("PUT", f"{run}/chains/0")["writer"]
        for sequence, (route, body) in zip(range(1, requests + 1), _mixed_requests(), strict=False):
            request = "POST", f"{run}/{route}", body | {"writer": writer, "sequence": sequence}
            if sequence == requests // 2 and len(services) > 1:
                _kill_during(services[0], first, request)
            alive = services[0].process.poll() is None
            answer = (first if alive and sequence % 2 else last).send(*request)
            answers.append(answer.raise_for_status().json() | {"identity": None})
        return answers, last.snapshot(run)


def _kill_during(service, api, request):
    with ThreadPoolExecutor(1) as thread:
        sent = thread.submit(api.send, *request)
        wait_until(lambda: sent.running() or sent.done())
        service.kill()
        assert isinstance(sent.exception(), httpx.TransportError | None)


def compare_replicas(folder, postgres, requests):
    shared = postgres.new_database()
    with (
        Service(folder / "first", database_url=shared) as first,
        Service(folder / "second", database_url=shared) as second,
        Service(folder / "alone") as alone,
    ):
        assert alternate([first, second], requests) == alternate([alone], requests)
