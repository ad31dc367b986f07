"""The connection to the service, for the commands that need one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import AnyHttpUrl, ValidationError

from gainkeeper.cli.terminal import fail, plain_failures
from gainkeeper.client import Client, RefusedError, UnavailableError
from gainkeeper.schemas.findings import RefusalError, invalid


@contextmanager
def connected(url: str) -> Iterator[Client]:
    """A person at a terminal would rather hear of an outage than wait it out."""
    with plain_failures():
        _check_token()
        try:
            with Client(_checked(url), retry_for=0) as client:
                yield client
        except RefusedError as refusal:
            if refusal.status == 401:
                fail("The service needs one of its tokens. Set GAINKEEPER_TOKEN to it.")
            raise RefusalError(refusal.status, *refusal.findings) from None
        except UnavailableError as outage:
            reason = str(outage).rstrip(".")
            fail(f"{reason}. Start it with `gainkeeper serve`, or give its address by --url.")


def _checked(url: str) -> str:
    try:
        return str(AnyHttpUrl(url))
    except ValidationError:
        message = "This is not a URL. Give one such as http://127.0.0.1:8000."
        raise invalid("invalid_value", "--url", message) from None


def _check_token() -> None:
    if not re.fullmatch(r"\s*[!-~]*\s*", os.environ.get("GAINKEEPER_TOKEN", "")):
        message = "A token is one word of ASCII text. Copy it again."
        raise invalid("invalid_value", "GAINKEEPER_TOKEN", message)
