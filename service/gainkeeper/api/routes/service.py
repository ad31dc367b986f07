"""Routes about the service itself."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gainkeeper.api.body import answer, keeper_of
from gainkeeper.api.openapi import documented
from gainkeeper.schemas.health import Health

router = APIRouter(tags=["Service"])


@router.get("/health", **documented(answers=Health))
async def health(request: Request) -> Response:
    """Check that the service is up and its database answers. It needs no token."""
    await keeper_of(request).runs(None, 1)
    return answer(Health(status="ok", version=request.app.version).encode())


@router.get("/metrics", include_in_schema=False)
async def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
