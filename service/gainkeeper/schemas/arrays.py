"""Numbers and rectangular arrays of them, as nested lists."""

from functools import cache
from math import prod
from typing import Annotated, Any, TypeAlias

from pydantic import ConfigDict, Field, PlainValidator, TypeAdapter, WithJsonSchema
from pydantic_core import PydanticCustomError

from gainkeeper.schemas import limits

Nested: TypeAlias = float | list[Any]


def shape_of(array: Any) -> list[int]:
    """The shape that the first element at each depth implies."""
    shape = []
    while isinstance(array, list):
        shape.append(len(array))
        array = array[0] if array else None
    return shape


@cache
def _numbers_nested(depth: int) -> TypeAdapter[Nested]:
    annotation: Any = float
    for _ in range(depth):
        annotation = Annotated[list[annotation], Field(fail_fast=True)]
    return TypeAdapter(annotation, config=ConfigDict(strict=True, allow_inf_nan=False))


def _rectangular(array: Any, *, stacked: bool, most: int = limits.ARRAY_NUMBERS) -> Nested:
    shape = shape_of(array)
    if stacked and not shape:
        raise PydanticCustomError("wrong_shape", "Send a list of observations, even of one")
    if 0 in shape:
        raise PydanticCustomError("wrong_shape", "Lists may not be empty here")
    each = shape[1:] if stacked else shape
    if len(each) > limits.ARRAY_DEPTH or prod(each) > most:
        raise PydanticCustomError(
            "limit_exceeded",
            "An array holds at most {numbers} numbers in {depth} dimensions; split this one",
            {"numbers": f"{most:,}", "depth": limits.ARRAY_DEPTH},
        )
    if stacked and shape[0] > limits.ROWS:
        raise PydanticCustomError(
            "limit_exceeded",
            "Send at most {rows} observations at once",
            {"rows": f"{limits.ROWS:,}"},
        )
    numbers = _numbers_nested(len(shape)).validate_python(array)
    level: list[Any] = [numbers]
    for length in shape[1:]:
        level = [row for block in level for row in block]
        if set(map(len, level)) != {length}:
            raise PydanticCustomError(
                "wrong_shape", "Give every row the same length as the first, {n}", {"n": length}
            )
    return numbers


_ARRAY_SCHEMA = {"anyOf": [{"type": "number"}, {"type": "array", "minItems": 1, "items": {}}]}

Array = Annotated[
    Any,
    PlainValidator(lambda array: _rectangular(array, stacked=False)),
    WithJsonSchema(_ARRAY_SCHEMA),
]
Matrix = Annotated[
    Any,
    PlainValidator(lambda array: _rectangular(array, stacked=False, most=limits.DIMENSION**2)),
    WithJsonSchema(_ARRAY_SCHEMA),
]
Observations = Annotated[
    Any,
    PlainValidator(lambda array: _rectangular(array, stacked=True)),
    WithJsonSchema({"type": "array", "minItems": 1, "items": _ARRAY_SCHEMA}),
]
