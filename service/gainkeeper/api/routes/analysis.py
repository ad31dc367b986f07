"""The analysis of a schedule."""

from fastapi import APIRouter, Request, Response

from gainkeeper.api.body import answer, json_body, keeper_of
from gainkeeper.api.openapi import documented
from gainkeeper.gains.analysis import analyse
from gainkeeper.schemas.analysis import GainAnalysis, GainAnalysisRequest

router = APIRouter(prefix="/v1", tags=["Analysis"])

_FEW_PHASES_BYTES = 512
_EXAMPLES = {
    "BEAST's classic gain": {
        "gain": {"kind": "power", "exponent": 1, "offset": 1},
        "steps": 600_000,
        "target_acceptance": 0.3,
    },
    "A constant gain": {"gain": {"kind": "constant", "value": 0.2}, "noise_variance": 4},
}


@router.post("/gains/analysis", **documented(GainAnalysisRequest, GainAnalysis, examples=_EXAMPLES))
async def gain_analysis(request: Request) -> Response:
    """Learn whether a schedule can settle, how far it can travel, and what noise it leaves."""
    body, keeper = await json_body(request), keeper_of(request)
    compute = keeper.compute_long if len(body) > _FEW_PHASES_BYTES else keeper.compute
    return answer(await compute(analyse, GainAnalysisRequest, body))
