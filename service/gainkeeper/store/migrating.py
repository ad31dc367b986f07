"""Bringing a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config

from gainkeeper.store.database import Database

_PACKAGE = Path(__file__).parents[1]


def _migrations() -> Path:
    """Inside the package when installed from a wheel, at the top of a checkout otherwise."""
    shipped = _PACKAGE / "migrations"
    return shipped if shipped.is_dir() else _PACKAGE.parents[1] / "migrations"


def migrate(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", str(_migrations()).replace("%", "%%"))
    with database.writing() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
