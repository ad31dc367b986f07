"""Routes about the service itself."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gainkeeper.api.body import json_response
from gainkeeper.api.openapi import documented
from gainkeeper.api.routes.base import StatelessRoute, keeper_of
from gainkeeper.schemas.health import Health
from gainkeeper.store.pages import PageQuery

router = APIRouter(tags=["Service"], route_class=StatelessRoute)


@router.get("/health", **documented(response=Health))
async def health(request: Request) -> Response:
    """Check that the service is up and its database responds. It needs no token."""
    await keeper_of(request).store.page(PageQuery(limit=1))
    return json_response(Health(status="ok", version=request.app.version).encode())


@router.get("/metrics", include_in_schema=False)
async def metrics(_request: Request) -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
