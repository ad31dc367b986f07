"""Each run's identity and lineage, and the revisions of deleted runs."""

import hashlib
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def add_required(table: str, name: str, kind: Any, default: Any) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def upgrade() -> None:
    add_lineage()


def add_lineage() -> None:
    add_required("runs", "identity", sa.Text, "")
    add_required("runs", "from_config", sa.Boolean, sa.false())
    add_required("runs", "alone_since", sa.BigInteger, "0")
    op.add_column("runs", sa.Column("reporter", sa.Text))
    op.add_column("runs", sa.Column("request_id", sa.Text))
    add_required("chains", "seen_at", sa.Double, "0")
    op.create_table(
        "deleted_runs",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )

    connection = op.get_bind()
    connection.execute(sa.text("UPDATE chains SET seen_at = :now"), {"now": time.time()})
    # Who sent which report was not recorded. With several chains, any may have sent the last.
    op.execute(
        "UPDATE runs SET alone_since = reports + 1"
        " WHERE (SELECT count(*) FROM chains WHERE run = name) > 1"
    )
    # Not random, so that a backup of this database gives its runs the same identities.
    births = "SELECT name, (SELECT min(time) FROM events WHERE run = name) FROM runs"
    for name, born in connection.execute(sa.text(births)).all():
        identity = hashlib.sha256(f"{born!r} {name}".encode()).hexdigest()[:32]
        statement = sa.text("UPDATE runs SET identity = :identity WHERE name = :name")
        connection.execute(statement, {"identity": identity, "name": name})
