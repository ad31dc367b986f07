"""What a commit promises, where no kill of a process could show it."""

import asyncio
import json
from contextlib import closing

from gainkeeper.keeper import Keeper
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.store import Store
from gainkeeper.workers import Workers

CONFIG = {"operators": [{"id": "x", "value": 1}], "covariances": [{"id": "c", "dimension": 1}]}
LIGHT = {"operators": {"x": {"proposals": 5, "accepted": 1}}}
HEAVY = LIGHT | {"covariances": {"c": {"draws": [[1.0], [2.0]]}}}


def test_every_commit_waits_for_the_disk(new_database):
    database = Database(Address.parse(new_database()).url)
    setting, durable = (
        ("PRAGMA synchronous", (2, 3))  # FULL and EXTRA.
        if database.is_sqlite
        else ("SHOW synchronous_commit", ("on",))
    )
    with database.writing() as connection:
        assert connection.exec_driver_sql(setting).scalar() in durable
    database.engine.dispose()


def test_a_workers_result_never_overwrites_another_replicas_report(new_database):
    async def scenario(first, second):
        await first.open_run("run", json.dumps(CONFIG).encode(), "create", "refuse", None)
        await second.report("run", json.dumps(LIGHT).encode())  # The first still has the old run.
        await first.report("run", json.dumps(HEAVY).encode())
        return (await second.run("run")).state

    url = Address.parse(new_database()).url
    with closing(Store(url)) as one, closing(Store(url)) as other:
        workers = Workers(1)
        state = asyncio.run(scenario(Keeper(one, workers), Keeper(other, workers)))
    assert (state.operators["x"].proposals, state.covariances["c"].count) == (10, 2)
