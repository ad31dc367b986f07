"""`/docs`, with relative links so that it also works behind a proxy's path prefix."""

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse

FILES = "static-offline-docs"


def mount(app: FastAPI) -> None:
    async def page(_request: Request) -> Response:
        return get_swagger_ui_html(
            openapi_url="docs.json",
            title=app.title,
            swagger_js_url=f"{FILES}/swagger-ui-bundle.js",
            swagger_css_url=f"{FILES}/swagger-ui.css",
            swagger_favicon_url=f"{FILES}/favicon.png",
        )

    async def document(_request: Request) -> Response:
        # Not in /openapi.json, as client generators cannot use a relative server.
        return JSONResponse(app.openapi() | {"servers": [{"url": "."}]})

    app.add_route("/docs", page)
    app.add_route("/docs.json", document)
