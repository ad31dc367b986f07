"""Nothing acknowledged is lost or counted twice: the trials of the test suite, at full size.

A trial that finds a wrong count ends in an AssertionError.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil
import psycopg

from tests.support import trials
from tests.support.api import Api
from tests.support.cluster import simulate_cluster
from tests.support.postgres import Postgres
from tests.support.service import Service, environment
from tests.support.worker_kills import DRAIN_SECONDS, kill_workers

CLIENTS = 32
DATABASES = ("sqlite", "postgresql")


class ForkedService(Service):
    """Starts from a process that has the modules loaded, which is most of a restart's time."""

    def launch(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["__main__", "gainkeeper.server.main"])
        arguments = self.port, environment(**self.settings), self.log
        (child := context.Process(target=_serve, args=arguments)).start()
        self.process = SimpleNamespace(
            kill=child.kill, wait=child.join, poll=lambda: child.exitcode
        )
        return self


def _serve(port, variables, log):
    from gainkeeper.server.main import serve

    os.environ.update(variables)
    with log.open("a") as file:
        os.dup2(file.fileno(), 2)
    serve("127.0.0.1", port)


@contextmanager
def serving(kind, parent=None, start=Service, **settings):
    """A service on a new database under `parent`, and its PostgreSQL cluster if it has one."""
    with TemporaryDirectory() as folder, TemporaryDirectory(dir=parent) as data:
        if kind == "sqlite":
            with start(
                folder, database_url=f"sqlite:///{data}/gainkeeper.db", **settings
            ) as service:
                yield service, None
        else:
            with (
                Postgres(parent) as postgres,
                start(folder, database_url=postgres.new_database(), **settings) as service,
            ):
                yield service, postgres


def show(title, crowd):
    total = sum(crowd.acknowledged)
    print(f"{title}: {total:,} reports, each counted once; {crowd.retries:,} retries", flush=True)


def kills(options):
    for kind in options.databases:
        with serving(kind, start=ForkedService) as (service, _):
            show(f"{kind}, {options.times} kills", trials.kill_service(service, options.times))


def workers(options):
    for kind in options.databases:
        with serving(kind, drain_seconds=DRAIN_SECONDS) as (service, _):
            tally = kill_workers(service, options.times)
            print(f"{kind}, {options.times} kills of workers: {dict(tally)}", flush=True)


def cluster(options):
    for seed, kind in enumerate(options.databases):
        with serving(kind) as (service, _):
            seen = simulate_cluster(service, steps := 25 * options.times, seed)
            print(f"{kind}, {steps:,} steps of a cluster: {dict(seen)}", flush=True)


def crashes(options):
    with serving("postgresql") as (service, postgres):
        crowd = trials.crash_postgres(service, postgres, options.times)
        show(f"{options.times} crashes of PostgreSQL", crowd)


def drops(options):
    for kind in options.databases:
        with serving(kind) as (service, postgres):
            crowd = trials.drop_answers(service, options.times)
            show(f"{kind}, {options.times} answers dropped", crowd)
            if postgres:
                crowd = trials.drop_commit_answers(service.folder / "cut", postgres, options.times)
                show(f"{kind}, {options.times} answers to COMMIT dropped", crowd)


def replicas(options):
    requests = 10 * options.times
    with TemporaryDirectory() as folder, Postgres() as postgres:
        trials.compare_replicas(Path(folder), postgres, requests)
    print(f"Two replicas, one killed: {requests:,} answers and the state equal one process's")


def disk(options):
    if options.small_disk is None:
        print("Full disk: skipped, for want of --small-disk")
        return
    if psutil.disk_usage(options.small_disk).total > 2**30:
        raise SystemExit("--small-disk is filled to the brim, so it may hold at most 1 GiB.")
    ballast = options.small_disk / "ballast"

    def fill():
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))

    for kind in options.databases:
        with serving(kind, options.small_disk) as (service, _):
            show(f"{kind}, a full disk", trials.fill_disk(service, fill, ballast.unlink))


def endurance(options):
    for kind in options.databases:
        with serving(kind) as (service, _), Api(service.url) as api:
            run = api.create(trials.MIXED_RUN)
            writers = [api.ok("PUT", f"{run}/chains/{i}")["writer"] for i in range(CLIENTS)]
            each = -(-options.reports // (10 * CLIENTS))
            print(f"{kind}\n{'reports':>12} {'memory, MB':>12} {'database, MB':>14}")
            for tenth in range(10):
                sequences = range(tenth * each + 1, (tenth + 1) * each + 1)
                asyncio.run(_flood(service.port, run, writers, sequences))
                reports = api.snapshot(run)["reports"]
                assert reports == CLIENTS * sequences[-1]
                memory = psutil.Process(service.process.pid).memory_info().rss
                size = _database_bytes(service.settings["database_url"])
                print(f"{reports:12,} {memory / 1e6:12.1f} {size / 1e6:14.2f}", flush=True)


async def _flood(port, run, writers, sequences):
    """Bare sockets, which leave the processor to the service."""

    async def client(writer):
        incoming, outgoing = await asyncio.open_connection("127.0.0.1", port)
        for sequence in sequences:
            operators = {"walk": {"proposals": 4, "accepted": sequence % 3}}
            body = json.dumps({"writer": writer, "sequence": sequence, "operators": operators})
            outgoing.write(
                f"POST {run}/reports HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
                f"Content-Type: application/json\r\n\r\n{body}".encode()
            )
            head = await incoming.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await incoming.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        outgoing.close()
        await outgoing.wait_closed()

    await asyncio.gather(*map(client, writers))


def _database_bytes(url):
    if url.startswith("sqlite"):
        folder = Path(url.removeprefix("sqlite:///")).parent
        return sum(file.stat().st_size for file in folder.iterdir())
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


TRIALS = {
    trial.__name__: trial
    for trial in (kills, workers, cluster, crashes, drops, replicas, disk, endurance)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    parser.add_argument("--times", type=int, default=200, help="failures in each trial")
    parser.add_argument("--reports", type=int, default=1_000_000, help="for the endurance trial")
    parser.add_argument("--small-disk", type=Path, help="a file system to fill, such as a tmpfs")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, {CLIENTS} clients")
    for name in options.only:
        started = time.monotonic()
        TRIALS[name](options)
        print(f"({name}: {time.monotonic() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
