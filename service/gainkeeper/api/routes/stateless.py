"""Routes that compute from a JSON body, and store nothing."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from gainkeeper.api.body import json_body, json_response
from gainkeeper.api.openapi import documented
from gainkeeper.api.routes import examples
from gainkeeper.api.routes.base import StatelessRoute, keeper_of
from gainkeeper.estimators.regression.order import compare_orders
from gainkeeper.estimators.saem.average import updates
from gainkeeper.gains.analysis import analyse, values
from gainkeeper.runs.config import parse_config
from gainkeeper.runs.lifecycle import validate_config
from gainkeeper.schemas.analysis import GainAnalysis, GainAnalysisRequest
from gainkeeper.schemas.base import ResponseModel
from gainkeeper.schemas.gains import GainUpdates, GainUpdatesRequest, GainValues, GainValuesRequest
from gainkeeper.schemas.orders import OrderRequest, OrderTable
from gainkeeper.schemas.runs import RunConfig, RunView
from gainkeeper.schemas.simulations import Simulation, SimulationRequest
from gainkeeper.simulation.comparison import simulate
from gainkeeper.validation import parser_of
from gainkeeper.workers import Q

router = APIRouter(prefix="/v1", route_class=StatelessRoute)


@router.post(
    "/gains/values",
    tags=["Gains"],
    **documented(GainValuesRequest, GainValues, examples=examples.VALUES),
)
async def gain_values(request: Request) -> Response:
    """Evaluate a schedule at the steps that you name."""
    return await _computed(request, values, parser_of(GainValuesRequest))


@router.post(
    "/gains/updates",
    tags=["Gains"],
    **documented(GainUpdatesRequest, GainUpdates, examples=examples.UPDATES),
)
async def gain_updates(request: Request) -> Response:
    """Fold observations into a running value, and see its whole path."""
    return await _computed(request, updates, parser_of(GainUpdatesRequest))


@router.post(
    "/validate", tags=["Gains"], **documented(RunConfig, RunView, examples=examples.CONFIGS)
)
async def validate(request: Request) -> Response:
    """Respond as opening a run with this configuration would, and store nothing."""
    return await _computed(request, validate_config, parse_config)


@router.post(
    "/gains/analysis",
    tags=["Analysis"],
    **documented(GainAnalysisRequest, GainAnalysis, examples=examples.ANALYSES),
)
async def gain_analysis(request: Request) -> Response:
    """Learn whether a schedule can converge, how far it can travel, and what noise it leaves."""
    return await _computed(request, analyse, parser_of(GainAnalysisRequest))


@router.post(
    "/simulations",
    tags=["Simulations"],
    **documented(SimulationRequest, Simulation, examples=examples.SIMULATIONS),
)
async def simulations(request: Request) -> Response:
    """Tune a small sampler under several gains, by the rules and leases of a live run."""
    return await _computed(request, simulate, parser_of(SimulationRequest))


@router.post(
    "/regressions/order",
    tags=["Regressions"],
    **documented(OrderRequest, OrderTable, examples=examples.ORDERS),
)
async def model_order(request: Request) -> Response:
    """Fit nested linear models, and see which order BIC, AIC and the cost rule pick."""
    return await _computed(request, compare_orders, parser_of(OrderRequest))


async def _computed(
    request: Request, function: Callable[[Q], ResponseModel], parse: Callable[[bytes], Q]
) -> Response:
    body = await json_body(request)
    return json_response(await keeper_of(request).compute(function, parse, body))
