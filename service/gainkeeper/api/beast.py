"""Routes that read and write BEAST's files."""

from io import SEEK_END
from typing import BinaryIO

from fastapi import APIRouter, Request, Response

from gainkeeper.api import uploads
from gainkeeper.api.exchange import answer, keeper_of, refuse_other_parameters
from gainkeeper.api.openapi import documented
from gainkeeper.api.runs import RunName
from gainkeeper.beast.analysis import analyse
from gainkeeper.beast.state import write_state
from gainkeeper.beast.variables import read_variables
from gainkeeper.schemas.beast import SIDE_FILE_BYTES, AnalysisForm, BeastAnalysis, StateForm
from gainkeeper.schemas.findings import RefusalError, error
from gainkeeper.schemas.runs import Snapshot

router = APIRouter(prefix="/v1", tags=["BEAST"])

_XML = """<beast version="2.7" namespace="beast.base.inference:beast.base.evolution.operator">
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
        examples={"two operators": {"xml": _XML, "beast_version": "2.7"}},
        media_type=uploads.MEDIA_TYPE,
    ),
)
async def read_beast_analysis(request: Request) -> Response:
    """Check a BEAST analysis, and turn it into a configuration and its state into a snapshot."""
    refuse_other_parameters(request)
    async with uploads.received(request) as upload:
        return answer(await keeper_of(request).workers.run_long(_analyse_form, upload))


@router.post(
    "/runs/{name}/beast-state",
    **documented(
        StateForm,
        str,
        examples={"two operators": {"state": _STATE}},
        statuses={200: "The state file.", 404: "There is no such run."},
        media_type=uploads.MEDIA_TYPE,
    ),
)
async def write_beast_state(request: Request, name: RunName) -> Response:
    """Get a BEAST state file back with this run's values and counts written in."""
    keeper = keeper_of(request)
    async with uploads.received(request) as upload:
        run = await keeper.run(name)
        content = await keeper.workers.run_long(_write_form, upload, run.state)
    return Response(content, media_type="text/plain")


def _analyse_form(upload: uploads.Upload) -> bytes:
    with uploads.opened(upload, *AnalysisForm.model_fields) as form:
        small = {name: _whole(name, file) for name, file in form.items() if name != "xml"}
        return analyse(
            form["xml"],
            state=small.get("state"),
            variables=read_variables(small.get("variables", b"")),
            beast_version=small.get("beast_version", b"").decode(errors="replace"),
        ).encode()


def _write_form(upload: uploads.Upload, run: Snapshot) -> bytes:
    with uploads.opened(upload, *StateForm.model_fields) as form:
        return write_state(_whole("state", form["state"]), run)


def _whole(name: str, file: BinaryIO) -> bytes:
    if file.seek(0, SEEK_END) > SIDE_FILE_BYTES:
        message = f"This field holds at most {SIDE_FILE_BYTES // 2**20} MiB. Check the file."
        raise RefusalError(413, error("limit_exceeded", name, message))
    file.seek(0)
    return file.read()
