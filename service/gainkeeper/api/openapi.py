"""The OpenAPI document, for routes that read their own bodies."""

from inspect import cleandoc
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from gainkeeper.api import introduction
from gainkeeper.api.errors import MEDIA_TYPE
from gainkeeper.api.routes.examples import IMPORTED_RUN, RUN
from gainkeeper.schemas.findings import Problem

_JSON = "application/json"
_REFERENCE = "#/components/schemas/{model}"
_REFUSALS = {
    403: "The token is read-only, or the request comes from a foreign web page or host name.",
    500: "The service failed. The outcome is unknown, so retry.",
    503: "The service is overloaded or its database is down. Retry after `Retry-After` seconds.",
}
_UNAUTHORIZED = "The service needs a bearer token, and this request has none that it knows."
_INVALID = "A field or parameter is wrong. The findings say which, and what to do."
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "One of the service's tokens. A service on loopback may need none.",
}

_MODELS: dict[str, type[BaseModel]] = {}


def documented(
    body: type[BaseModel] | None = None,
    response: type[BaseModel] | type[str] | None = None,
    *,
    examples: dict[str, Any] | None = None,
    statuses: dict[int, str] | None = None,
    media_type: str = _JSON,
) -> dict[str, Any]:
    """A route decorator's arguments. `statuses` describes its own successes and refusals."""
    described = _REFUSALS | (_body_refusals(media_type) if body else {}) | (statuses or {})
    if min(described) >= 400:
        described[200] = _first_sentence(response.__doc__ or "") if response else "Done."
    extra: dict[str, Any] = {
        "responses": {
            str(status): _response(status, text, response) for status, text in described.items()
        }
    }
    if body:
        named = {name: {"value": value} for name, value in (examples or {}).items()}
        extra["requestBody"] = {"required": True} | _content(media_type, body, examples=named)
        if examples and media_type != _JSON:
            extra["requestBody"]["description"] = _sample_files(body, next(iter(examples.values())))
    return {"openapi_extra": {"x-documented": extra}}


def build_document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=introduction.INTRODUCTION,
            tags=[{"name": name, "description": text} for name, text in introduction.TAGS.items()],
            routes=app.routes,
        )
        for path, operations in document["paths"].items():
            for operation in operations.values():
                _complete(operation, path)
        _make_cleanup(document["paths"]["/v1/runs/{name}"]["delete"])
        _, schemas = models_json_schema(
            [(model, "validation") for model in _MODELS.values()],
            ref_template=_REFERENCE,
            schema_generator=_Schemas,
        )
        document["components"] = {
            "schemas": schemas["$defs"],
            "securitySchemes": {"bearer": _BEARER},
        }
        app.openapi_schema = document
    return app.openapi_schema


def _make_cleanup(deletion: dict[str, Any]) -> None:
    """Beside the other methods of its path, it would undo the examples that follow it."""
    deletion["tags"] = ["Cleanup"]
    name = deletion["parameters"][0]
    del name["example"]
    name["examples"] = {run: {"value": run} for run in (RUN, IMPORTED_RUN)}


def _complete(operation: dict[str, Any], path: str) -> None:
    operation.update(operation.pop("x-documented", {}))
    # FastAPI's summary is the function's name in title case.
    operation["operationId"] = operation["summary"].lower().replace(" ", "_")
    operation["summary"] = _first_sentence(operation["description"]).replace("`", "")[:-1]
    for parameter in operation.get("parameters", ()):
        if "examples" in parameter["schema"]:  # "Try it out" looks for it here.
            parameter["example"] = parameter["schema"]["examples"][0]
    responses = operation["responses"]
    responses.setdefault("422", _response(422, _INVALID))
    if path.startswith("/v1/"):
        operation["security"] = [{"bearer": []}, {}]
        responses.setdefault("401", _response(401, _UNAUTHORIZED))
    operation["responses"] = dict(sorted(responses.items()))


def _first_sentence(text: str) -> str:
    paragraph = cleandoc(text).partition("\n\n")[0].replace("\n", " ")
    return paragraph.partition(". ")[0].removesuffix(".") + "."


def _sample_files(form: type[BaseModel], example: dict[str, Any]) -> str:
    """No page can fill in a file input, so the example's files are shown for the reader to save."""
    return "\n\n".join(
        f"To try it, save this as a file and choose it for `{name}`:\n\n```\n{text}\n```"
        for name, given in example.items()
        if form.model_fields[name].annotation is not str
        for text in (given if isinstance(given, list) else [given])
    )


def _body_refusals(media_type: str) -> dict[int, str]:
    return {
        400: "The body is malformed. The finding says where.",
        413: "The body is too large.",
        415: f"The body is not sent as `{media_type}`.",
    }


def _response(
    status: int, text: str, response: type[BaseModel] | type[str] | None = None
) -> dict[str, Any]:
    described: dict[str, Any] = {"description": text}
    if status >= 400:
        described |= _content(MEDIA_TYPE, Problem)
    elif response and issubclass(response, BaseModel):
        described |= _content(_JSON, response)
    elif response:
        described["content"] = {"text/plain": {"schema": {"type": "string"}}}
    return described


def _content(media_type: str, model: type[BaseModel], **more: Any) -> dict[str, Any]:
    _MODELS[model.__name__] = model
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    return {"content": {media_type: {"schema": schema, **more}}}


class _Schemas(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        """A title only repeats the field's name, and generators make a class of each."""
        return False

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        """Generators know `enum` better than `const`."""
        described = super().literal_schema(schema)
        if "const" in described:
            described["enum"] = [described.pop("const")]
        return described

    def model_field_schema(self, schema: core_schema.ModelField) -> JsonSchemaValue:
        described = super().model_field_schema(schema)
        if len(described.get("enum", ())) == 1:
            described.setdefault("description", f"Always `{described['enum'][0]}`.")
        return described
