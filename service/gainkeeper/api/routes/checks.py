"""The route that checks whatever files a user has."""

from fastapi import APIRouter, Request, Response

from gainkeeper.api import uploads
from gainkeeper.api.body import json_response
from gainkeeper.api.openapi import documented
from gainkeeper.api.routes.base import StatelessRoute, keeper_of
from gainkeeper.api.routes.beast import ANALYSIS
from gainkeeper.checks.forms import check_form
from gainkeeper.schemas.checks import CheckForm, FileCheck

router = APIRouter(prefix="/v1", tags=["Analysis"], route_class=StatelessRoute)


@router.post(
    "/checks",
    **documented(
        CheckForm,
        FileCheck,
        examples={"a BEAST analysis": {"files": [ANALYSIS]}},
        media_type=uploads.FORM_TYPE,
    ),
)
async def check_files(request: Request) -> Response:
    """Check any files as `gainkeeper check` does, and store nothing."""
    async with uploads.received(request, CheckForm) as upload:
        return json_response(await keeper_of(request).workers.run_long(check_form, upload))
