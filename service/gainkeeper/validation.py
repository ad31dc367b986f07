"""From bytes to models, and from Pydantic's errors to findings."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar, get_args

import jiter
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gainkeeper.errors import RefusalError, error, quote, suggest
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding

M = TypeVar("M", bound=BaseModel)

# Errors of our own validators keep their code. All of Pydantic's others are `invalid_value`.
_OWN_CODES = {"exponent_out_of_range", "invalid_name", "wrong_shape", "limit_exceeded"}
_PLAINER = {
    "model_type": "Input should be an object",
    "model_attributes_type": "Input should be an object",
    "dict_type": "Input should be an object",
    "int_type": "Input should be a whole number",
}
_STRUCTURE_LIMITS = (
    (b":", limits.JSON_FIELDS, "fields"),
    (b"[{", limits.JSON_CONTAINERS, "arrays and objects"),
)
_OTHER_BYTES = bytes(set(range(256)) - set(b'":[{'))


def require_size(size: int, limit: int, what: str, remedy: str, path: FieldPath = ()) -> None:
    if size > limit:
        message = f"{what} holds at most {limit // 2**20} MiB. {remedy}"
        raise RefusalError(413, error("limit_exceeded", path, message))


def decode(body: bytes, allowance: int = 1) -> Any:
    """Read JSON in any encoding that the standard library recognises."""
    try:
        text = body.decode(json.detect_encoding(body)).encode()
        _require_modest_structure(text, allowance)
        return jiter.from_json(text, catch_duplicate_keys=True)
    except UnicodeDecodeError as cause:
        reason = f"byte {cause.start} is not valid {cause.encoding.upper()}. Save it as UTF-8"
    except ValueError as cause:
        reason = f"{str(cause)[:200]}. Fix it there; JSON has no comments and no single quotes"
        if not text.strip():
            reason = "it is empty. The smallest document is {}"
    raise RefusalError(400, error("invalid_json", (), f"This is not valid JSON: {reason}."))


def _require_modest_structure(body: bytes, allowance: int) -> None:
    """16 MiB of brackets decode to a gigabyte, and a million unknown fields to a million errors."""
    for marks, limit, what in _STRUCTURE_LIMITS:
        most = allowance * limit
        # The first two tests are quick, and nearly every body ends at one of them.
        if len(body) > most and _count(body, marks) > most and _count(_syntax(body), marks) > most:
            message = f"A body holds at most {most:,} {what}. Send it in pieces."
            raise RefusalError(413, error("limit_exceeded", (), message))


def _count(text: bytes, marks: bytes) -> int:
    import numpy as np  # Commands that read a small file are spared it.

    codes = np.frombuffer(text, np.uint8)
    return sum(int(np.count_nonzero(codes == mark)) for mark in marks)


def _syntax(body: bytes) -> bytes:
    """The marks that stand outside strings, and so after an even number of quotes."""
    import numpy as np

    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(unescaped.translate(None, _OTHER_BYTES), np.uint8)
    return codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()


def validate(model: type[M], document: Any) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as failure:
        raise RefusalError(422, *explain(model, document, failure)) from None


def parse(model: type[M], body: bytes, allowance: int = 1) -> M:
    return validate(model, decode(body, allowance))


def parser_of(model: type[M], allowance: int = 1) -> Callable[[bytes], M]:
    return partial(parse, model, allowance=allowance)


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


def finding_at(path: FieldPath, details: ErrorDetails) -> Finding:
    kind, given = details["type"], details["input"]
    context = details.get("ctx", {})
    if kind == "missing":
        return error("missing_field", path, "This field is required. Add it.")
    if kind == "union_tag_not_found":
        return error("missing_field", (*path, "kind"), "Say which kind it is, such as 'power'.")
    if kind == "union_tag_invalid":
        message = f"Use one of {context['expected_tags']} (got {quote(context['tag'])})."
        return error("invalid_value", (*path, "kind"), message)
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


def _path(document: Any, details: ErrorDetails) -> FieldPath:
    """The location as the user wrote it, without the union tags that Pydantic adds."""
    path: FieldPath = ()
    node, tagged = document, None
    for step in details["loc"]:
        if isinstance(node, list) and isinstance(step, int):
            path, node = (*path, step), node[step]
        elif not isinstance(node, dict):
            continue
        elif node is not tagged and step == node.get("kind"):
            tagged = node
        elif step in node or (details["type"] == "missing" and step is details["loc"][-1]):
            path, node = (*path, step), node.get(step)
    return path


def _fields_at(model: type[BaseModel], location: FieldPath) -> list[str]:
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
