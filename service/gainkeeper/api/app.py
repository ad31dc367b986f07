"""The whole application: middleware, routes and pages."""

from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware import Middleware
from fastapi_offline import FastAPIOffline

from gainkeeper import dashboard
from gainkeeper.api import docs, metrics
from gainkeeper.api.admission import AdmissionMiddleware
from gainkeeper.api.auth import AuthMiddleware, Tokens
from gainkeeper.api.errors import HANDLERS
from gainkeeper.api.openapi import build_document
from gainkeeper.api.request_log import RequestLogMiddleware
from gainkeeper.api.routes import beast, checks, runs, service, stateless
from gainkeeper.keeper import Keeper


def create_app(keeper: Keeper, tokens: Tokens, max_requests: int) -> FastAPI:
    app = FastAPIOffline(
        title="Gainkeeper",
        version=version("gainkeeper"),
        docs_url=None,
        redoc_url=None,
        static_url=f"/{docs.FILES}",
        exception_handlers=HANDLERS,
        middleware=[
            Middleware(RequestLogMiddleware),
            Middleware(AuthMiddleware, tokens),
            Middleware(AdmissionMiddleware, max_requests),
        ],
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.keeper = keeper
    metrics.worker_jobs.set_function(keeper.workers.count_jobs)
    app.openapi = partial(build_document, app)  # type: ignore[method-assign]
    for routes in (runs, stateless, checks, beast, service):
        app.include_router(routes.router)
    docs.mount(app)
    dashboard.mount(app)
    return app
