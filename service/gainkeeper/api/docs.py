"""`/docs`, with relative links so that it also works behind a proxy's path prefix."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from gainkeeper import dashboard

FILES = "static-offline-docs"
"""Swagger UI's, which the page loads."""


def mount(app: FastAPI) -> None:
    async def document(_request: Request) -> Response:
        # Not in /openapi.json, as client generators cannot use a relative server.
        return JSONResponse(app.openapi() | {"servers": [{"url": "."}]})

    app.add_route("/docs", dashboard.page("docs.html"))
    app.add_route("/docs.json", document)
