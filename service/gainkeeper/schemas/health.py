"""The answer to a health check."""

from typing import Literal

from gainkeeper.schemas.base import Answer


class Health(Answer):
    """The service is up and its database answers."""

    status: Literal["ok"]
    """Always `ok`; otherwise the answer is a 503."""
    version: str
    """The service's release."""
