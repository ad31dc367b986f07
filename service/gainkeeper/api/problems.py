"""Every failure as an RFC 9457 problem document."""

from collections.abc import Mapping
from typing import cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from gainkeeper.schemas.findings import RefusalError, error
from gainkeeper.schemas.parsing import finding_at

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_ROUTING = {
    404: ("no_such_route", "No route has this path. See /docs; a name in a path may not hold '/'."),
    405: ("method_not_allowed", "This path does not take this method. See /docs."),
}


def problem(refusal: RefusalError, headers: Mapping[str, str] | None = None) -> Response:
    headers = headers or _HEADERS.get(refusal.status)
    return Response(refusal.problem().encode(), refusal.status, headers, MEDIA_TYPE)


def handle_failures(app: FastAPI) -> None:
    app.add_exception_handler(RefusalError, _refused)
    app.add_exception_handler(RequestValidationError, _bad_parameter)
    app.add_exception_handler(HTTPException, _not_routed)
    app.add_exception_handler(Exception, _failed)


async def _refused(_request: Request, refusal: Exception) -> Response:
    return problem(cast(RefusalError, refusal))


async def _bad_parameter(_request: Request, failure: Exception) -> Response:
    errors = cast(RequestValidationError, failure).errors()
    return problem(RefusalError(422, *(finding_at(str(e["loc"][-1]), e) for e in errors)))


async def _not_routed(_request: Request, failure: Exception) -> Response:
    assert isinstance(failure, HTTPException)
    code, message = _ROUTING.get(failure.status_code, ("bad_request", failure.detail))
    return problem(RefusalError(failure.status_code, error(code, "", message)), failure.headers)


async def _failed(_request: Request, _failure: Exception) -> Response:
    message = "The service failed; its log says why. The outcome is unknown, so retry."
    return problem(RefusalError(500, error("internal_error", "", message)))
