"""The OpenAPI document, for routes that read their own bodies."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gainkeeper.api.problems import MEDIA_TYPE
from gainkeeper.schemas.findings import Problem

_REFERENCE = "#/components/schemas/{model}"
_BODY_REFUSALS = {
    400: "The body is not JSON.",
    413: "The body is too large.",
    415: "The body is not sent as `application/json`.",
}
_REFUSALS = {
    401: "The service needs a bearer token.",
    403: "The token is read-only, or the request comes from a web page.",
    422: "A field is wrong. The findings say which, and what to do.",
    503: "The service is overloaded or its database is down. Retry after `Retry-After` seconds.",
}


def documented(
    body: type[BaseModel] | None = None,
    answers: type[BaseModel] | None = None,
    *,
    examples: dict[str, Any] | None = None,
    statuses: dict[int, str] | None = None,
) -> dict[str, Any]:
    """A route decorator's arguments. `statuses` describes its own successes and refusals."""
    described = _REFUSALS | (_BODY_REFUSALS if body else {}) | (statuses or {})
    if min(described) >= 400:
        described[200] = "Done."
    responses = {
        str(status): {"description": text}
        | (
            _content(MEDIA_TYPE, Problem)
            if status >= 400
            else _content("application/json", answers)
        )
        for status, text in sorted(described.items())
    }
    extra: dict[str, Any] = {"responses": responses}
    if body:
        named = {name: {"value": value} for name, value in (examples or {}).items()}
        extra["requestBody"] = {"required": True} | _content(
            "application/json", body, examples=named
        )
    return {"openapi_extra": {"x-documented": extra}}


def _content(media_type: str, model: type[BaseModel] | None, **more: Any) -> dict[str, Any]:
    return {"content": {media_type: {"schema": _reference_to(model), **more}}} if model else {}


_MODELS: dict[str, type[BaseModel]] = {}


def _reference_to(model: type[BaseModel]) -> dict[str, str]:
    _MODELS[model.__name__] = model
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def build_document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title, version=app.version, description=app.description, routes=app.routes
        )
        for operations in document["paths"].values():
            for operation in operations.values():
                operation.update(operation.pop("x-documented", {}))
        _, schemas = models_json_schema(
            [(model, "validation") for model in _MODELS.values()], ref_template=_REFERENCE
        )
        document["components"] = {"schemas": schemas["$defs"]}
        app.openapi_schema = document
    return app.openapi_schema
