"""The application."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from gainkeeper import dashboard
from gainkeeper.api import analysis, beast, gains, regressions, runs, service, simulations
from gainkeeper.api.guard import Guard
from gainkeeper.api.openapi import build_document
from gainkeeper.api.problems import handle_failures
from gainkeeper.keeper import Keeper


def create_app(keeper: Keeper, tokens: Sequence[str]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        keeper.workers.close()
        keeper.store.close()

    app = FastAPIOffline(
        title="Gainkeeper",
        version=version("gainkeeper"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.keeper = keeper
    app.openapi = partial(build_document, app)  # type: ignore[method-assign]
    for routes in (runs, gains, analysis, simulations, regressions, beast, service):
        app.include_router(routes.router)
    dashboard.mount(app)
    app.add_middleware(Guard, tokens=tokens)
    handle_failures(app)
    return app
