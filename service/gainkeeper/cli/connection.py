"""The connection to the service, for the commands that need one."""

from collections.abc import Iterator
from contextlib import contextmanager

from gainkeeper.cli.terminal import fail, plain_failures
from gainkeeper.client import Client, GainkeeperError, RefusedError, UnavailableError
from gainkeeper.errors import RefusalError


@contextmanager
def connected(url: str) -> Iterator[Client]:
    """A person at a terminal would rather hear of an outage than wait it out."""
    with plain_failures():
        try:
            with Client(url, retry_for=0) as client:
                yield client
        except RefusedError as refusal:
            if refusal.status == 401:
                fail("The service needs one of its tokens. Set GAINKEEPER_TOKEN to it.")
            raise RefusalError(refusal.status, *refusal.findings) from None
        except UnavailableError as outage:
            reason = str(outage).rstrip(".")
            fail(f"{reason}. Start it with `gainkeeper serve`, or give its address by --url.")
        except GainkeeperError as failure:
            fail(str(failure))


def revision_of(client: Client, name: str) -> int | None:
    """None if there is no such run."""
    try:
        return client.get_run(name).revision
    except RefusedError as refusal:
        if refusal.code != "run_not_found":
            raise
        return None
