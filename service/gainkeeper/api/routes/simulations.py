"""Comparing gains on built-in targets."""

from fastapi import APIRouter, Request, Response

from gainkeeper.api.body import answer, json_body, keeper_of
from gainkeeper.api.openapi import documented
from gainkeeper.schemas.simulations import Simulation, SimulationRequest
from gainkeeper.simulation.comparison import simulate

router = APIRouter(prefix="/v1", tags=["Simulations"])

_EXAMPLES = {
    "A start that is 1000 times too large": {
        "gains": {
            "exponent 1": {"kind": "power", "exponent": 1, "offset": 1},
            "exponent 0.6": {"kind": "power", "exponent": 0.6, "offset": 1},
            "auto": {"kind": "auto"},
        },
        "target": "normal",
        "start_ratio": 1000,
    }
}


@router.post("/simulations", **documented(SimulationRequest, Simulation, examples=_EXAMPLES))
async def simulations(request: Request) -> Response:
    """Tune a small sampler under several gains, by the rules and leases of a live run."""
    body = await json_body(request)
    return answer(await keeper_of(request).compute_long(simulate, SimulationRequest, body))
