"""`python -m benchmarks.durability` runs these trials at full size."""

import resource
import sys

import pytest

from tests.support import trials
from tests.support.api import Api
from tests.support.service import Service
from tests.support.worker_kills import DRAIN_SECONDS, kill_workers


def test_kills_under_load_lose_and_double_nothing(restartable):
    trials.kill_service(restartable, times=2)


def test_killed_workers_lose_nothing_and_cost_one_retry_each(tmp_path):
    with Service(tmp_path, drain_seconds=DRAIN_SECONDS) as service:
        assert kill_workers(service, times=2)["heavy"] >= 2


def test_dropped_answers_double_nothing(restartable):
    trials.drop_answers(restartable, times=5)


def test_a_crash_of_postgresql_loses_nothing(postgres, tmp_path):
    with Service(tmp_path, database_url=postgres.new_database()) as service:
        trials.crash_postgres(service, postgres, times=1)


def test_a_commit_that_is_never_confirmed_is_counted_once(postgres, tmp_path):
    trials.drop_commit_answers(tmp_path, postgres, times=3)


def test_two_replicas_give_the_bits_of_one_process(postgres, tmp_path):
    trials.compare_replicas(tmp_path, postgres, requests=40)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_loses_nothing_and_needs_no_restart(service):
    def limit_files_to(size):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    try:
        trials.fill_disk(
            service,
            fill=lambda: limit_files_to((service.folder / "gainkeeper.db-wal").stat().st_size // 2),
            free=lambda: limit_files_to(resource.RLIM_INFINITY),
        )
    finally:
        limit_files_to(resource.RLIM_INFINITY)


def test_a_restart_of_postgresql_while_idle_fails_no_request(postgres, tmp_path):
    with (
        Service(tmp_path, database_url=postgres.new_database()) as service,
        Api(service.url) as api,
    ):
        run = api.create({})
        postgres.crash()
        postgres.start()
        assert api.report(run)["revision"] == api.ok("GET", run)["revision"] == 2
