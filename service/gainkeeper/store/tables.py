"""The tables as the code sees them. Only the migrations make them."""

import hashlib
from datetime import UTC, datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_json

from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.rules import Memory, OperatorGain
from gainkeeper.schemas.warmups import ArrayMemory, CovarianceMemory


class JsonText(sa.TypeDecorator[Any]):
    """JSON as text, which unlike PostgreSQL's jsonb keeps every double and the order of keys."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, model: Any = Any) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else to_json(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else _adapter(self.model).validate_json(value)


_adapter = cache(TypeAdapter)


class Timestamp(sa.TypeDecorator[Any]):
    """Written as seconds since 1970, and read as a time in UTC."""

    impl = sa.Double
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> datetime:
        return datetime.fromtimestamp(value, UTC)


# Byte order on both databases, so that pages of runs come in the same order.
Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

metadata = sa.MetaData()


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _run_key() -> sa.Column[str]:
    return sa.Column("run", Key, sa.ForeignKey("runs.name", ondelete="CASCADE"), primary_key=True)


runs = sa.Table(
    "runs",
    metadata,
    sa.Column("name", Key, primary_key=True),
    _required("revision", sa.BigInteger),
    # Random on every write. A revision can recur, after a restored backup.
    _required("stamp", sa.BigInteger),
    _required("updated_at", Timestamp),
    _required("auto_optimize", sa.Boolean),
    _required("auto_optimize_delay", sa.BigInteger),
    sa.Column("tune_until", sa.BigInteger),
    sa.Column("planned_steps", sa.BigInteger),
    _required("reports", sa.BigInteger),
    _required("steps", sa.BigInteger),
    _required("delay_count", sa.BigInteger),
    sa.Column("iterations", sa.BigInteger),  # These two are only for the list of runs.
    sa.Column("planned_iterations", sa.BigInteger),
    _required("identity", sa.Text),
    _required("from_config", sa.Boolean),
    sa.Column("reporter", sa.Text),
    _required("turn", sa.BigInteger),
    sa.Column("request_id", sa.Text),
    _required("reserved_until", sa.Double),
    _required("folded_name", sa.Text),
)


def digest_of(name: str) -> str:
    """The key of a deleted run. Not even its name stays in the database."""
    return hashlib.sha256(name.encode()).hexdigest()


deleted_runs = sa.Table(
    "deleted_runs",
    metadata,
    sa.Column("digest", Key, primary_key=True),
    _required("revision", sa.BigInteger),
)

advice = sa.Table("advice", metadata, _run_key(), _required("findings", JsonText(list[Finding])))

weights = sa.Table("weights", metadata, _run_key(), _required("state", JsonText()))

operators = sa.Table(
    "operators",
    metadata,
    _run_key(),
    sa.Column("id", Key, primary_key=True),
    _required("position", sa.Integer),
    sa.Column("value", sa.Double),
    _required("proposals", sa.BigInteger),
    _required("accepted", sa.BigInteger),
    _required("failed", sa.BigInteger),
    _required("tuning_proposals", sa.BigInteger),
    _required("tuning_accepted", sa.BigInteger),
    _required("gain", JsonText(OperatorGain)),
    sa.Column("gain_exponent", sa.Double),
    _required("gain_source", sa.Text),
    sa.Column("memory", JsonText(Memory)),
    sa.Column("type", sa.Text),
    _required("weight", sa.Double),
    _required("target_acceptance", sa.Double),
    _required("scale", sa.Text),
    sa.Column("lower", sa.Double),
    sa.Column("upper", sa.Double),
    _required("optimize", sa.Boolean),
    sa.Column("tune_until", sa.BigInteger),
    _required("frozen", sa.Boolean),
    _required("defaulted", JsonText()),
    _required("acceptance_surplus", sa.Double),
    sa.Column("covariance", JsonText(CovarianceMemory)),
    sa.Column("array", JsonText(ArrayMemory)),
)

estimates = sa.Table(
    "estimates",
    metadata,
    _run_key(),
    sa.Column("section", Key, primary_key=True),
    sa.Column("id", Key, primary_key=True),
    _required("position", sa.Integer),
    _required("state", JsonText()),
)

chains = sa.Table(
    "chains",
    metadata,
    _run_key(),
    sa.Column("id", Key, primary_key=True),
    _required("writer", sa.Text),
    _required("sequence", sa.BigInteger),
    _required("last_report", sa.BigInteger),
    _required("digest", sa.LargeBinary),
    _required("answer", sa.LargeBinary),
    _required("handed", sa.Text),
    _required("seen_at", sa.Double),
)

points = sa.Table(
    "points",
    metadata,
    _run_key(),
    sa.Column("section", Key, primary_key=True),
    sa.Column("id", Key, primary_key=True),
    sa.Column("slot", sa.Integer, primary_key=True),
    _required("revision", sa.BigInteger),
    _required("at", sa.BigInteger),
    sa.Column("gain", JsonText()),  # Traces are read as text, and SQLite would round a double.
    _required("value", JsonText()),
    _required("accepted", sa.BigInteger),
    sa.Column("numbers", sa.LargeBinary),  # All its doubles, if `value` has only the first.
    sqlite_with_rowid=False,
)

events = sa.Table(
    "events",
    metadata,
    _run_key(),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    _required("time", Timestamp),
    _required("kind", sa.Text),
    _required("message", sa.Text),
)
