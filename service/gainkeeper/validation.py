"""From bytes to models, and from Pydantic's errors to findings."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

import jiter
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import Finding, RefusalError, error, quote, suggest
from gainkeeper.schemas.structure import require_modest_structure

M = TypeVar("M", bound=BaseModel)
Location = Sequence[str | int]

# Errors of our own validators keep their code. All of Pydantic's others are `invalid_value`.
_OWN_CODES = {"exponent_out_of_range", "invalid_name", "wrong_shape", "limit_exceeded"}
_PLAINER = {
    "model_type": "Input should be an object",
    "model_attributes_type": "Input should be an object",
    "dict_type": "Input should be an object",
    "int_type": "Input should be a whole number",
}


def decode(body: bytes) -> Any:
    """Read JSON in any encoding that the standard library recognises."""
    try:
        text = body.decode(json.detect_encoding(body)).encode()
        require_modest_structure(text)
        return jiter.from_json(text, catch_duplicate_keys=True)
    except UnicodeDecodeError as cause:
        reason = f"byte {cause.start} is not valid {cause.encoding.upper()}. Save it as UTF-8"
    except ValueError as cause:
        reason = f"{str(cause)[:200]}. Mend it there; JSON has no comments and no single quotes"
        if not text.strip():
            reason = "it is empty. The smallest document is {}"
    raise RefusalError(400, error("invalid_json", "", f"This is not valid JSON: {reason}."))


def validate(model: type[M], document: Any) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as failure:
        raise RefusalError(422, *explain(model, document, failure)) from None


def parse(model: type[M], body: bytes) -> M:
    return validate(model, decode(body))


def explain(model: type[BaseModel], document: Any, failure: ValidationError) -> list[Finding]:
    findings = []
    for details in failure.errors(include_url=False)[: limits.FINDINGS]:
        path = _path(document, details)
        if details["type"] == "extra_forbidden":
            name = str(details["loc"][-1])
            remedy = suggest(name, _fields_at(model, details["loc"][:-1]))
            findings.append(error("unknown_field", path, f"Unknown field {quote(name)}. {remedy}"))
        else:
            findings.append(finding_at(path, details))
    return findings


def finding_at(path: str, details: ErrorDetails) -> Finding:
    kind, given = details["type"], details["input"]
    context = details.get("ctx", {})
    if kind == "missing":
        return error("missing_field", path, "This field is required. Add it.")
    if kind == "union_tag_not_found":
        return error("missing_field", f"{path}.kind", "Say which kind it is, such as 'power'.")
    if kind == "union_tag_invalid":
        message = f"Use one of {context['expected_tags']} (got {quote(context['tag'])})."
        return error("invalid_value", f"{path}.kind", message)
    if kind == "too_long":
        message = f"Send at most {context['max_length']:,} items here (got {len(given):,})."
        return error("limit_exceeded", path, message)
    message = _PLAINER.get(kind, details["msg"]).removeprefix("Value error, ")
    if kind.startswith(("greater_than", "less_than")):
        # Pydantic spells 1e300 out in full.
        message = f"{message.rpartition(' ')[0]} {next(iter(context.values()))}"
    if not isinstance(given, dict | list):
        message += f" (got {quote(given) if isinstance(given, str) else json.dumps(given)[:40]})"
    return error(kind if kind in _OWN_CODES else "invalid_value", path, f"{message}.")


def _path(document: Any, details: ErrorDetails) -> str:
    """Spell a location as the user wrote it, without the union tags that Pydantic adds."""
    path, node, tagged = "", document, None
    for step in details["loc"]:
        if isinstance(node, list) and isinstance(step, int):
            path, node = f"{path}[{step}]", node[step]
        elif not isinstance(node, dict):
            continue
        elif node is not tagged and step == node.get("kind"):
            tagged = node
        elif step in node or (details["type"] == "missing" and step is details["loc"][-1]):
            path, node = f"{path}.{str(step)[: limits.NAME_LENGTH]}", node.get(step)
    return path.removeprefix(".")


def _fields_at(model: type[BaseModel], location: Location) -> list[str]:
    models = [model]
    for step in location:
        tagged = [m for m in models if _is_kind(m, step)]
        fields = [m.model_fields[step] for m in models if step in m.model_fields]
        models = tagged or [m for field in fields for m in _models_in(field.annotation)] or models
    return [name for candidate in models for name in candidate.model_fields]


def _is_kind(model: type[BaseModel], tag: str | int) -> bool:
    return "kind" in model.model_fields and tag in get_args(model.model_fields["kind"].annotation)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
