"""The application."""

from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from gainkeeper import dashboard
from gainkeeper.api.errors import HANDLERS
from gainkeeper.api.openapi import build_document
from gainkeeper.api.routes import analysis, beast, gains, regressions, runs, service, simulations
from gainkeeper.keeper import Keeper


def create_app(keeper: Keeper) -> FastAPI:
    app = FastAPIOffline(
        title="Gainkeeper",
        version=version("gainkeeper"),
        redoc_url=None,
        exception_handlers=HANDLERS,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.keeper = keeper
    app.openapi = partial(build_document, app)  # type: ignore[method-assign]
    for routes in (runs, gains, analysis, simulations, regressions, beast, service):
        app.include_router(routes.router)
    dashboard.mount(app)
    return app
