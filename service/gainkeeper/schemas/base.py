"""Base classes and the field types that many models share."""

import unicodedata
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
)
from pydantic_core import PydanticCustomError, PydanticKnownError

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
        return self.model_copy(update=changes)

    def cost(self) -> float:
        """Roughly, how many numbers its use touches beyond those that a small body can hold."""
        return 0


class ResponseModel(BaseModel):
    """What the service writes. Clients ignore fields that a newer service adds."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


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
OpenProbability = Annotated[float, Field(gt=0, lt=1)]
Value = Annotated[float, Field(ge=-limits.LARGEST_VALUE, le=limits.LARGEST_VALUE)]
PositiveValue = Annotated[float, Field(ge=limits.SMALLEST_VALUE, le=limits.LARGEST_VALUE)]

Id = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH), AfterValidator(_printable)]
Name = Annotated[Id, AfterValidator(_fits_in_url)]
Cursor = Annotated[
    str, Field(min_length=1, max_length=3 * limits.NAME_LENGTH), AfterValidator(_printable)
]

Vector = Annotated[list[float], Field(fail_fast=True)]
Rows = Annotated[list[T], Field(fail_fast=True, min_length=1, max_length=limits.ROWS)]
ListOrObject = Annotated[
    Annotated[T, Tag("<list>")] | Annotated[M, Tag("<object>")],
    Discriminator(lambda given: "<object>" if isinstance(given, dict | Model) else "<list>"),
]


def _at_most(limit: int) -> BeforeValidator:
    """Pydantic's own `max_length` would first validate every entry of an object."""

    def count(entries: Any) -> Any:
        if isinstance(entries, dict) and len(entries) > limit:
            raise PydanticKnownError(
                "too_long",
                {"field_type": "Object", "max_length": limit, "actual_length": len(entries)},
            )
        return entries

    return BeforeValidator(count)


PerOperator = Annotated[dict[Id, T], _at_most(limits.OPERATORS)]
PerEstimate = Annotated[dict[Id, T], _at_most(limits.ESTIMATES)]


class PackedNumbers(Model):
    """Numbers as bytes."""

    float64: str
    """Little-endian doubles in base64."""


class PartState(Model):
    SETTINGS: ClassVar[tuple[str, ...]]
    """The fields that give the rest its meaning. A resume changes them only when told to."""

    defaulted: Annotated[list[Id], Field(max_length=20)] = []
    """The settings that came from a built-in default. They outlive a change of that default."""

    @classmethod
    def unset_in(cls, config: Model) -> list[str]:
        return [name for name in cls.SETTINGS if name not in config.model_fields_set]
