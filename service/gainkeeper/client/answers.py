"""The models of the answers, each built on first use: all together take a tenth of a second."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gainkeeper.schemas.analysis import GainAnalysis as GainAnalysis
    from gainkeeper.schemas.beast import BeastAnalysis as BeastAnalysis
    from gainkeeper.schemas.diagnostics import Diagnostics as Diagnostics
    from gainkeeper.schemas.gains import GainUpdates as GainUpdates
    from gainkeeper.schemas.gains import GainValues as GainValues
    from gainkeeper.schemas.health import Health as Health
    from gainkeeper.schemas.history import History as History
    from gainkeeper.schemas.orders import OrderTable as OrderTable
    from gainkeeper.schemas.runs import ReportAnswer as ReportAnswer
    from gainkeeper.schemas.runs import RunPage as RunPage
    from gainkeeper.schemas.runs import RunView as RunView
    from gainkeeper.schemas.simulations import Simulation as Simulation

_MODULES = {
    "GainAnalysis": "analysis",
    "BeastAnalysis": "beast",
    "Diagnostics": "diagnostics",
    "GainUpdates": "gains",
    "GainValues": "gains",
    "Health": "health",
    "History": "history",
    "OrderTable": "orders",
    "ReportAnswer": "runs",
    "RunPage": "runs",
    "RunView": "runs",
    "Simulation": "simulations",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    model = globals()[name] = getattr(import_module(f"gainkeeper.schemas.{_MODULES[name]}"), name)
    return model
