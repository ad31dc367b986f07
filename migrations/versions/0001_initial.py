"""Runs with their operators, estimates, chains and history."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def key_within_run(*names: str) -> list[sa.Column[Any]]:
    run = sa.Column("run", KEY, sa.ForeignKey("runs.name", ondelete="CASCADE"), primary_key=True)
    return [run, *(sa.Column(name, KEY, primary_key=True) for name in names)]


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("name", KEY, primary_key=True),
        *required(sa.BigInteger, "revision", "stamp", "reports", "steps", "delay_count"),
        *required(sa.Double, "updated_at"),
        *required(sa.Boolean, "auto_optimize"),
        *required(sa.BigInteger, "auto_optimize_delay"),
        *optional(sa.BigInteger, "tune_until", "planned_steps"),
    )
    op.create_table("advice", *key_within_run(), *required(sa.Text, "findings"))
    op.create_table(
        "operators",
        *key_within_run("id"),
        *required(sa.Integer, "position"),
        *optional(sa.Double, "value", "lower", "upper", "gain_exponent"),
        *required(sa.BigInteger, "proposals", "accepted", "tuning_proposals", "tuning_accepted"),
        *required(sa.Double, "weight", "target_acceptance"),
        *required(sa.Boolean, "optimize", "frozen"),
        *optional(sa.BigInteger, "tune_until"),
        *optional(sa.Text, "type", "memory"),
        *required(sa.Text, "scale", "gain_source", "defaulted", "gain"),
    )
    op.create_table(
        "estimates",
        *key_within_run("section", "id"),
        *required(sa.Integer, "position"),
        *required(sa.Text, "state"),
    )
    op.create_table(
        "chains",
        *key_within_run("id"),
        *required(sa.BigInteger, "sequence", "last_report"),
        *required(sa.Text, "writer"),
        *required(sa.LargeBinary, "digest", "answer"),
        *required(sa.Text, "handed"),
    )
    op.create_table(
        "points",
        *key_within_run("section", "id"),
        sa.Column("slot", sa.Integer, primary_key=True),
        *required(sa.BigInteger, "revision", "at", "accepted"),
        *optional(sa.Text, "gain"),
        *required(sa.Text, "value"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        *key_within_run(),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        *required(sa.Double, "time"),
        *required(sa.Text, "kind", "message"),
    )
