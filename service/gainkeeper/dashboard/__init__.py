"""Pages for people: static files that call the public API, as any other client does."""

from collections.abc import Awaitable, Callable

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


_OWN = _Files(packages=[(__name__, "static")])


def page(name: str) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint for one of the HTML files."""

    async def respond(request: Request) -> Response:
        return await _OWN.get_response(name, request.scope)

    return respond


def mount(app: FastAPI) -> None:
    """Add the pages to the application."""
    app.add_route("/", page("index.html"))
    app.mount("/dashboard/bokeh", _Files(packages=[("bokeh", "server/static/js")]))
    app.mount("/dashboard", _OWN)
