"""Gain schedules and durable tuning state for adaptive MCMC and SAEM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gainkeeper.client import Client, GainkeeperError, RefusedError, UnavailableError

__all__ = ["Client", "GainkeeperError", "RefusedError", "UnavailableError"]


def __getattr__(name: str) -> Any:
    # Loaded on demand, so that the server and the command line do not pay for the client.
    if name in __all__:
        return getattr(import_module("gainkeeper.client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
