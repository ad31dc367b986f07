"""The tables as the code sees them. Only the migrations make them."""

from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.rules import Memory, OperatorGain


class Document(TypeDecorator[Any]):
    """JSON as text, which unlike PostgreSQL's jsonb keeps every double and the order of keys."""

    impl = Text
    cache_ok = True

    def __init__(self, model: Any = Any) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else _adapter(self.model).validate_json(value)


_adapter = cache(TypeAdapter)


class Moment(TypeDecorator[Any]):
    """Written as seconds since 1970, and read as a time in UTC."""

    impl = Double
    cache_ok = True

    def process_result_value(self, value: Any, dialect: Dialect) -> datetime:
        return datetime.fromtimestamp(value, UTC)


# Byte order on both databases, so that pages of runs come in the same order.
Key = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _run_key() -> Column[str]:
    return Column("run", Key, ForeignKey("runs.name", ondelete="CASCADE"), primary_key=True)


runs = Table(
    "runs",
    metadata,
    Column("name", Key, primary_key=True),
    _required("revision", BigInteger),
    # Random on every write. A revision can recur, after a deletion or a restored backup.
    _required("stamp", BigInteger),
    _required("updated_at", Moment),
    _required("auto_optimize", Boolean),
    _required("auto_optimize_delay", BigInteger),
    Column("tune_until", BigInteger),
    Column("planned_steps", BigInteger),
    _required("reports", BigInteger),
    _required("steps", BigInteger),
    _required("delay_count", BigInteger),
)

advice = Table("advice", metadata, _run_key(), _required("findings", Document(list[Finding])))

operators = Table(
    "operators",
    metadata,
    _run_key(),
    Column("id", Key, primary_key=True),
    _required("position", Integer),
    Column("value", Double),
    _required("proposals", BigInteger),
    _required("accepted", BigInteger),
    _required("tuning_proposals", BigInteger),
    _required("tuning_accepted", BigInteger),
    _required("gain", Document(OperatorGain)),
    Column("gain_exponent", Double),
    _required("gain_source", Text),
    Column("memory", Document(Memory)),
    Column("type", Text),
    _required("weight", Double),
    _required("target_acceptance", Double),
    _required("scale", Text),
    Column("lower", Double),
    Column("upper", Double),
    _required("optimize", Boolean),
    Column("tune_until", BigInteger),
    _required("frozen", Boolean),
    _required("defaulted", Document()),
)

estimates = Table(
    "estimates",
    metadata,
    _run_key(),
    Column("section", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    _required("position", Integer),
    _required("state", Document()),
)

chains = Table(
    "chains",
    metadata,
    _run_key(),
    Column("id", Key, primary_key=True),
    _required("writer", Text),
    _required("sequence", BigInteger),
    _required("last_report", BigInteger),
    _required("digest", LargeBinary),
    _required("answer", LargeBinary),
    _required("handed", Document()),
)

points = Table(
    "points",
    metadata,
    _run_key(),
    Column("section", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("slot", Integer, primary_key=True),
    _required("revision", BigInteger),
    _required("at", BigInteger),
    Column("gain", Document()),  # Traces are read as text, and SQLite would round a double.
    _required("value", Document()),
    _required("accepted", BigInteger),
    sqlite_with_rowid=False,
)

events = Table(
    "events",
    metadata,
    _run_key(),
    Column("revision", BigInteger, primary_key=True),
    _required("time", Moment),
    _required("kind", Text),
    _required("message", Text),
)
