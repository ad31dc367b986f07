"""The response to a health check."""

from typing import Literal

from gainkeeper.schemas.base import ResponseModel


class Health(ResponseModel):
    """The service is up and its database responds."""

    status: Literal["ok"]
    """Always `ok`; otherwise the response is a 503."""
    version: str
    """The service's release."""
