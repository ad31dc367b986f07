"""Routes that read and write BEAST's files."""

from fastapi import APIRouter, Request, Response

from gainkeeper.api import uploads
from gainkeeper.api.body import json_response
from gainkeeper.api.openapi import documented
from gainkeeper.api.responses import response_of
from gainkeeper.api.routes.base import StatelessRoute, keeper_of
from gainkeeper.api.routes.runs import RunName
from gainkeeper.checks.forms import analyse_form, write_form
from gainkeeper.schemas.beast import AnalysisForm, BeastAnalysis, StateForm

router = APIRouter(prefix="/v1", tags=["BEAST"], route_class=StatelessRoute)

ANALYSIS = """<beast version="2.7" namespace="beast.base.inference:beast.base.evolution.operator">
  <run spec="MCMC" chainLength="$(length=3000000)">
    <operator id="slide" spec="SubtreeSlide" size="1.0" weight="15"/>
    <operator id="scaler" spec="ScaleOperator" optimise="1" weight="3"/>
  </run>
</beast>"""
_STATE = """<itsabeastystatewerein version='2.0' sample='100'>
</itsabeastystatewerein>
<!--
{"operators":[
{"id":"slide","p":1.0,"accept":20,"reject":40,"acceptFC":0,"rejectFC":0},
{"id":"step","p":0.1,"accept":30,"reject":10,"acceptFC":0,"rejectFC":0}
]}
-->"""


@router.post(
    "/beast/analyses",
    **documented(
        AnalysisForm,
        BeastAnalysis,
        examples={"two operators": {"xml": ANALYSIS, "beast_version": "2.7"}},
        media_type=uploads.FORM_TYPE,
    ),
)
async def read_beast_analysis(request: Request) -> Response:
    """Check a BEAST analysis, and turn it into a configuration and its state into a snapshot."""
    async with uploads.received(request, AnalysisForm) as upload:
        return json_response(await keeper_of(request).workers.run_long(analyse_form, upload))


@router.post(
    "/runs/{name}/beast-state",
    **documented(
        StateForm,
        str,
        examples={"two operators": {"state": _STATE}},
        statuses={200: "The state file.", 404: "There is no such run."},
        media_type=uploads.FORM_TYPE,
    ),
)
async def write_beast_state(request: Request, name: RunName) -> Response:
    """Get a BEAST state file back with this run's values and counts written in."""
    keeper = keeper_of(request)
    async with uploads.received(request, StateForm) as upload:
        run = await keeper.run(name)
        content = await keeper.workers.run_long(write_form, upload, run.state)
    return response_of(content, 200, "text/plain")
