"""Base classes and the field types that many models share."""

import unicodedata
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
)
from pydantic_core import PydanticCustomError

from gainkeeper.schemas import limits

T = TypeVar("T")
M = TypeVar("M")


class Model(BaseModel):
    """What the service reads: strict, finite, and without unknown fields."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        frozen=True,
        use_attribute_docstrings=True,
    )

    def replace(self, **changes: Any) -> Self:
        """What `model_copy` does, in half its time. A report needs it for every operator."""
        copy, assign = object.__new__(type(self)), object.__setattr__
        assign(copy, "__dict__", self.__dict__ | changes)
        assign(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__.union(changes))
        assign(copy, "__pydantic_extra__", None)
        assign(copy, "__pydantic_private__", None)
        return copy


class Answer(BaseModel):
    """What the service writes. Clients ignore fields that a newer service adds."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self)


def _whole_float_as_int(value: Any) -> Any:
    # R writes 100000 as 1e+05.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _printable(text: str) -> str:
    if not text.isprintable() and any(unicodedata.category(c) in ("Cc", "Zl", "Zp") for c in text):
        raise PydanticCustomError(
            "invalid_name", "Remove line breaks and other control characters from the name"
        )
    return text


def _fits_in_url(text: str) -> str:
    if "/" in text or text in (".", ".."):
        raise PydanticCustomError(
            "invalid_name", "The name is part of a URL: use one without '/', and not '.' or '..'"
        )
    return text


def is_none(value: object) -> bool:
    return value is None


Whole = BeforeValidator(_whole_float_as_int)
Count = Annotated[int, Field(ge=0, le=limits.COUNT), Whole]
PositiveCount = Annotated[int, Field(ge=1, le=limits.COUNT), Whole]
Dimension = Annotated[int, Field(ge=1, le=limits.DIMENSION), Whole]
Probability = Annotated[float, Field(ge=0, le=1)]
Target = Annotated[float, Field(gt=0, lt=1)]
Value = Annotated[float, Field(ge=-limits.LARGEST_VALUE, le=limits.LARGEST_VALUE)]
PositiveValue = Annotated[float, Field(ge=limits.SMALLEST_VALUE, le=limits.LARGEST_VALUE)]

Id = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH), AfterValidator(_printable)]
Name = Annotated[Id, AfterValidator(_fits_in_url)]

Vector = Annotated[list[float], Field(fail_fast=True)]
Rows = Annotated[list[T], Field(fail_fast=True, min_length=1, max_length=limits.ROWS)]
ListOrObject = Annotated[
    Annotated[T, Tag("<list>")] | Annotated[M, Tag("<object>")],
    Discriminator(lambda given: "<object>" if isinstance(given, dict | Model) else "<list>"),
]
