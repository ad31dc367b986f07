import asyncio
import os
import time

import pytest

from gainkeeper.errors import RefusalError
from gainkeeper.schemas import limits
from gainkeeper.workers import Workers


def test_long_jobs_queue_up_to_a_bound_and_never_hold_up_other_work():
    async def scenario(workers):
        long_jobs = [
            asyncio.create_task(workers.run_long(time.sleep, 600))
            for _ in range(limits.LONG_JOBS_PER_WORKER)
        ]
        await asyncio.sleep(0)
        with pytest.raises(RefusalError, match="Too many") as caught:
            await workers.run_long(abs, -1)
        assert caught.value.status == 503
        assert await workers.run(abs, -2) == 2
        assert not any(job.done() for job in long_jobs)

    asyncio.run(scenario(Workers(1)))


def test_a_dead_worker_costs_one_retry():
    async def scenario(workers):
        with pytest.raises(RefusalError, match="Send the request again"):
            await workers.run(os._exit, 1)
        assert await workers.run(abs, -2) == 2

    asyncio.run(scenario(Workers(1)))
