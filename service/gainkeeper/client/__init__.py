"""The Python client. It holds no tuning rule, and imports nothing of the server but its schemas."""

from gainkeeper.client.errors import GainkeeperError, RefusedError, UnavailableError
from gainkeeper.client.live import LiveOperator, LiveRun
from gainkeeper.client.routes import Client

__all__ = [
    "Client",
    "GainkeeperError",
    "LiveOperator",
    "LiveRun",
    "RefusedError",
    "UnavailableError",
]
