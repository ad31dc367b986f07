"""Stateless routes: gains, updates and validation."""

from fastapi import APIRouter, Request, Response

from gainkeeper.api.body import answer, json_body, keeper_of
from gainkeeper.api.openapi import documented
from gainkeeper.api.routes import examples
from gainkeeper.estimators.saem.average import updates
from gainkeeper.gains.values import are_few, values
from gainkeeper.schemas.gains import GainUpdates, GainUpdatesRequest, GainValues, GainValuesRequest
from gainkeeper.schemas.runs import RunConfig, RunView

router = APIRouter(prefix="/v1", tags=["Gains"])


@router.post("/gains/values", **documented(GainValuesRequest, GainValues, examples=examples.VALUES))
async def gain_values(request: Request) -> Response:
    """Evaluate a schedule at the steps that you name."""
    body = await json_body(request)
    return answer(await keeper_of(request).compute(values, GainValuesRequest, body, are_few))


@router.post(
    "/gains/updates", **documented(GainUpdatesRequest, GainUpdates, examples=examples.UPDATES)
)
async def gain_updates(request: Request) -> Response:
    """Fold observations into a running value, and see its whole path."""
    body = await json_body(request)
    return answer(await keeper_of(request).compute(updates, GainUpdatesRequest, body))


@router.post("/validate", **documented(RunConfig, RunView, examples=examples.CONFIGS))
async def validate(request: Request) -> Response:
    """Answer as opening a run with this configuration would, and store nothing."""
    return answer(await keeper_of(request).validate(await json_body(request)))
