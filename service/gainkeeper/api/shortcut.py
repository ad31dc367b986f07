"""Takes a report straight to its route. FastAPI's layers would be a fifth of its cost."""

import re
from functools import lru_cache

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.types import Receive, Scope, Send

from gainkeeper.api.errors import HANDLERS
from gainkeeper.api.routes import runs
from gainkeeper.schemas.base import Name
from gainkeeper.schemas.findings import RefusalError
from gainkeeper.validation import finding_at

_NAME = TypeAdapter(Name)
_PATH = re.compile("/v1/runs/([^/]+)/reports")
_ROUTE = next(
    r for r in runs.router.routes if isinstance(r, APIRoute) and r.endpoint is runs.report
)


class ReportShortcut:
    def __init__(self, app: FastAPI) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or not (path := _PATH.fullmatch(scope["path"])):
            await self._app(scope, receive, send)
            return
        scope["app"], scope["route"] = self._app, _ROUTE
        request = Request(scope, receive)
        try:
            response = await runs.report(request, _checked(path[1]))
        except Exception as failure:
            response = await HANDLERS.get(type(failure), HANDLERS[Exception])(request, failure)
            if type(failure) not in HANDLERS:
                await response(scope, receive, send)
                raise  # For the log.
        await response(scope, receive, send)


@lru_cache(maxsize=4096)
def _checked(name: str) -> str:
    try:
        return _NAME.validate_python(name)
    except ValidationError as failure:
        raise RefusalError(422, finding_at("name", failure.errors()[0])) from None
