"""Clients that report to one run without pause, and know what it must hold whatever fails."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

from gainkeeper import Client
from gainkeeper.client.errors import UnavailableError
from tests.support.api import new_name
from tests.support.service import wait_until


class Crowd:
    """Each client counts on a shared operator and on one of its own.

    Its own is checked in every answer, so a lost report cannot hide behind a doubled one.
    """

    def __init__(self, url, size=32):
        self.name = new_name()
        self.acknowledged = [0] * size
        self.retries = 0
        self._url = url
        self._stopping = Event()
        self._outage = Lock()
        self._threads = ThreadPoolExecutor(size)

    def __enter__(self):
        ids = ["shared", *map(str, range(len(self.acknowledged)))]
        operators = [{"id": id, "type": "random_walk", "value": 1} for id in ids]
        with Client(self._url) as client:
            client.put_run(self.name, {"operators": operators})
            writers = [client.open_chain(self.name, id).writer for id in ids[1:]]
        self._members = [self._threads.submit(self._report, *each) for each in enumerate(writers)]
        self.wait_for_all()
        return self

    def __exit__(self, kind, *failure):
        if kind is None:
            self.wait_for_all()
        self._stopping.set()
        self._threads.shutdown()
        if kind is None:
            self._raise_failures()
            self._check_totals()

    def disturb(self, disturbance):
        """Failed clients retry only after it, which leaves the processor to a starting service."""
        with self._outage:
            disturbance()
        self.wait_for_all()

    def wait_for_all(self):
        """Until every client has had another report acknowledged."""
        before = list(self.acknowledged)

        def all_moved():
            self._raise_failures()
            return all(now > then for now, then in zip(self.acknowledged, before, strict=True))

        wait_until(all_moved)

    def _raise_failures(self):
        for member in self._members:
            if member.done():
                member.result()

    def _report(self, index, writer):
        with Client(self._url, retry_for=0) as client:
            while not self._stopping.is_set():
                sequence = self.acknowledged[index] + 1
                batch = {"proposals": 4, "accepted": sequence % 2}
                report = {"operators": {"shared": batch, str(index): batch}}
                answer = self._insist(client, report | {"writer": writer, "sequence": sequence})
                own = answer.operators[str(index)]
                assert (own.proposals, own.accepted) == _counts_after(sequence)
                self.acknowledged[index] = sequence

    def _insist(self, client, report):
        """The client's own pauses grow to seconds, and would leave the service idle."""
        deadline = time.monotonic() + 60
        while True:
            try:
                return client.report(self.name, report)
            except UnavailableError as failure:
                if "internal_error" in str(failure) or time.monotonic() > deadline:
                    raise
                with self._outage:
                    self.retries += 1
                time.sleep(0.05)

    def _check_totals(self):
        with Client(self._url) as client:
            stored = client.get_snapshot(self.name)
        expected = {str(i): _counts_after(count) for i, count in enumerate(self.acknowledged)}
        expected["shared"] = tuple(map(sum, zip(*expected.values(), strict=True)))
        found = {id: (op["proposals"], op["accepted"]) for id, op in stored["operators"].items()}
        assert found == expected
        assert stored["reports"] == sum(self.acknowledged)


def _counts_after(reports):
    return 4 * reports, (reports + 1) // 2
