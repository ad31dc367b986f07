"""Each run's identity and lineage, and the revisions of deleted runs."""

import hashlib
import json
import time
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def add_required(table: str, name: str, kind: Any, default: Any) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def upgrade() -> None:
    add_lineage()
    add_warmups()
    add_weights()
    add_fit_progress()
    add_required("operators", "failed", sa.BigInteger, "0")


def add_lineage() -> None:
    add_required("runs", "identity", sa.Text, "")
    add_required("runs", "from_config", sa.Boolean, sa.false())
    add_required("runs", "turn", sa.BigInteger, "0")
    op.add_column("runs", sa.Column("reporter", sa.Text))
    op.add_column("runs", sa.Column("request_id", sa.Text))
    add_required("runs", "reserved_until", sa.Double, "0")
    add_required("runs", "folded_name", sa.Text, "")
    add_required("chains", "seen_at", sa.Double, "0")
    op.create_table(
        "deleted_runs",
        sa.Column("digest", KEY, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )

    connection = op.get_bind()
    connection.execute(sa.text("UPDATE chains SET seen_at = :now"), {"now": time.time()})
    # Who sent which report was not recorded. With several chains, any may have sent the last.
    op.execute("UPDATE runs SET turn = 1 WHERE (SELECT count(*) FROM chains WHERE run = name) > 1")
    # Not random, so that a backup of this database gives its runs the same identities.
    births = "SELECT name, (SELECT min(time) FROM events WHERE run = name) FROM runs"
    for name, born in connection.execute(sa.text(births)).all():
        identity = hashlib.sha256(f"{born!r} {name}".encode()).hexdigest()[:32]
        folded = normalize("NFKC", normalize("NFKC", name).casefold())
        connection.execute(
            sa.text(
                "UPDATE runs SET identity = :identity, folded_name = :folded WHERE name = :name"
            ),
            {"identity": identity, "folded": folded, "name": name},
        )


def add_fit_progress() -> None:
    op.add_column("points", sa.Column("numbers", sa.LargeBinary))
    op.add_column("runs", sa.Column("iterations", sa.BigInteger))
    op.add_column("runs", sa.Column("planned_iterations", sa.BigInteger))

    connection = op.get_bind()
    has_no_operators = "NOT EXISTS (SELECT 1 FROM operators WHERE operators.run = {})"
    counted = f"""SELECT run, state FROM estimates AS e WHERE section = 'statistics'
        OR {has_no_operators.format("e.run")}
        AND NOT EXISTS (SELECT 1 FROM estimates WHERE run = e.run AND section = 'statistics')"""
    counts: dict[str, int] = {}
    for name, state in connection.execute(sa.text(counted)):
        with suppress(ValueError, LookupError, TypeError):  # A damaged run must not stop the rest.
            counts[name] = max(counts.get(name, 0), json.loads(state)["count"])
    for name, count in counts.items():
        statement = sa.text("UPDATE runs SET iterations = :count WHERE name = :name")
        connection.execute(statement, {"count": count, "name": name})
    op.execute(
        "UPDATE runs SET planned_iterations = planned_steps"
        f" WHERE iterations IS NOT NULL AND {has_no_operators.format('runs.name')}"
    )


def add_weights() -> None:
    op.create_table(
        "weights",
        sa.Column("run", KEY, sa.ForeignKey("runs.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
    )


def add_warmups() -> None:
    add_required("operators", "acceptance_surplus", sa.Double, "0")
    op.add_column("operators", sa.Column("covariance", sa.Text))
    op.add_column("operators", sa.Column("array", sa.Text))
