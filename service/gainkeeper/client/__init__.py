"""The Python client. It holds no tuning rule, and imports nothing of the server but its schemas."""

from gainkeeper.client.client import Client
from gainkeeper.client.errors import GainkeeperError, RefusedError, UnavailableError
from gainkeeper.client.live_operator import LiveOperator
from gainkeeper.client.live_run import LiveRun
from gainkeeper.client.live_weights import LiveWeights

__all__ = [
    "Client",
    "GainkeeperError",
    "LiveOperator",
    "LiveRun",
    "LiveWeights",
    "RefusedError",
    "UnavailableError",
]
