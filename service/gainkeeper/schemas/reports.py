"""What a sampler sends: a round of results, or a record of single proposals."""

from math import inf
from typing import Annotated, Any, Self

from pydantic import Field, GetPydanticSchema, WithJsonSchema, model_validator
from pydantic_core import core_schema

from gainkeeper.schemas import limits
from gainkeeper.schemas.base import (
    Id,
    ListOrObject,
    Model,
    PackedNumbers,
    PerEstimate,
    PerOperator,
    PositiveCount,
    Rows,
)
from gainkeeper.schemas.covariances import CovarianceReport
from gainkeeper.schemas.operators import OperatorReport
from gainkeeper.schemas.regressions import RegressionReport
from gainkeeper.schemas.runs import cost_of_parts
from gainkeeper.schemas.statistics import StatisticReport
from gainkeeper.schemas.weights import WatchReport

_INFINITIES = ["-Infinity", "Infinity"]
_LOG_ALPHA = core_schema.union_schema(
    [
        core_schema.float_schema(strict=True, allow_inf_nan=True, le=inf),  # NaN fails the bound.
        core_schema.none_schema(),
        core_schema.literal_schema(_INFINITIES),
    ],
    mode="left_to_right",
    custom_error_type="invalid_value",
    custom_error_message=(
        'Send a number, "-Infinity" for a failed proposal, or null for one that should not tune'
    ),
)
LogAlpha = Annotated[
    Any,
    GetPydanticSchema(lambda _source, _handler: _LOG_ALPHA),
    WithJsonSchema(
        {"anyOf": [{"type": "number"}, {"type": "string", "enum": _INFINITIES}, {"type": "null"}]}
    ),
]


class Sequenced(Model):
    writer: Id | None = None
    """The token from opening a chain. With `sequence` it makes a retry safe."""
    sequence: PositiveCount | None = None
    """Counts this writer's requests from 1. Repeating the last one does not apply it again."""

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if (self.writer is None) != (self.sequence is None):
            raise ValueError("Send `writer` and `sequence` together, or neither")
        return self


class Report(Sequenced):
    """One round of results. All parts apply together or not at all."""

    operators: PerOperator[OperatorReport] = Field(default_factory=dict)
    """By id."""
    statistics: PerEstimate[StatisticReport] = Field(default_factory=dict)
    """By id."""
    regressions: PerEstimate[RegressionReport] = Field(default_factory=dict)
    """By id."""
    covariances: PerEstimate[CovarianceReport] = Field(default_factory=dict)
    """By id."""
    watch: WatchReport | None = None
    """Where weights are tuned: the jumps, times and trace since the last such report."""

    def cost(self) -> float:
        return cost_of_parts(self) + (self.watch.cost() if self.watch else 0)


class PackedOperators(Model):
    """Each proposal's operator as a place in a list of ids."""

    ids: Annotated[list[str], Field(fail_fast=True, max_length=limits.OPERATORS)]
    """The operators that occur, each once."""
    uint16: str
    """Places in `ids`, from 0, as little-endian integers of two bytes in base64."""

    @model_validator(mode="after")
    def _lists_each_id_once(self) -> Self:
        if len(set(self.ids)) < len(self.ids):
            raise ValueError("List each id once in `ids`")
        return self


class PackedFlags(Model):
    """Booleans as bytes."""

    uint8: str
    """One byte each, 0 or 1, in base64."""


class Replay(Sequenced):
    """Proposals in the order they were made, applied one at a time as BEAST does.

    Each column is a list, or is packed, which is several times as fast to write and read.
    """

    operator: ListOrObject[Rows[str], PackedOperators]
    """The id of each proposal's operator."""
    accepted: ListOrObject[Rows[bool], PackedFlags]
    """Whether each was accepted."""
    log_alpha: ListOrObject[Rows[LogAlpha], PackedNumbers]
    """Each log acceptance ratio. Null counts the proposal but does not tune."""
