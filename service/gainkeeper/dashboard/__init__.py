"""Pages for people: static files that call the public API, as any other client does."""

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_HEADERS = {
    "Content-Security-Policy": "; ".join(
        [
            "default-src 'none'",
            "script-src 'self'",
            "style-src 'self' 'unsafe-inline'",  # Bokeh writes its own style sheets.
            "img-src 'self' data:",  # Bokeh's icons.
            "connect-src 'self'",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
        ]
    ),
    "Cache-Control": "no-cache",  # Ask each time, so that an upgrade never mixes two versions.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def mount(app: FastAPI) -> None:
    """Add the pages to the application."""
    own = _Files(packages=[(__name__, "static")])

    async def index(request: Request) -> Response:
        return await own.get_response("index.html", request.scope)

    app.add_route("/", index)
    app.mount("/dashboard/bokeh", _Files(packages=[("bokeh", "server/static/js")]))
    app.mount("/dashboard", own)
