"""Every failure as an RFC 9457 problem document."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from gainkeeper.api import metrics
from gainkeeper.errors import RefusalError, error
from gainkeeper.validation import finding_at

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_ROUTING = {
    404: ("no_such_route", "No route has this path. See /docs; a name in a path may not hold '/'."),
    405: ("method_not_allowed", "This path does not take this method. See /docs."),
}


def refuse(
    scope: Scope, refusal: RefusalError, headers: Mapping[str, str] | None = None
) -> Response:
    """The response to a refusal, whose code is counted and noted for the request's log line."""
    code = refusal.findings[0].code
    metrics.refusals.labels(code).inc()
    scope["logged"] = {"code": code}
    headers = headers or _HEADERS.get(refusal.status)
    return Response(refusal.problem().encode(), refusal.status, headers, MEDIA_TYPE)


async def _refused(request: Request, refusal: RefusalError) -> Response:
    return refuse(request.scope, refusal)


async def _bad_parameter(request: Request, failure: RequestValidationError) -> Response:
    errors = failure.errors()
    return refuse(request.scope, RefusalError(422, *(finding_at(e["loc"][-1:], e) for e in errors)))


async def _not_routed(request: Request, failure: HTTPException) -> Response:
    code, message = _ROUTING.get(failure.status_code, ("bad_request", failure.detail))
    return refuse(
        request.scope, RefusalError(failure.status_code, error(code, (), message)), failure.headers
    )


async def _cut_off(request: Request, _failure: Exception) -> Response:
    message = "The connection closed before the body's end. Send the request again."
    return refuse(request.scope, RefusalError(400, error("incomplete_body", (), message)))


async def _failed(request: Request, _failure: Exception) -> Response:
    message = "The service failed; its log says why. The outcome is unknown, so retry."
    return refuse(request.scope, RefusalError(500, error("internal_error", (), message)))


HANDLERS: dict[int | type[Exception], Callable[[Request, Any], Coroutine[Any, Any, Response]]] = {
    RefusalError: _refused,
    RequestValidationError: _bad_parameter,
    HTTPException: _not_routed,
    ClientDisconnect: _cut_off,
    Exception: _failed,
}
