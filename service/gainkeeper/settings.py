"""The service's settings, read from `GAINKEEPER_*` environment variables."""

from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GAINKEEPER_", env_ignore_empty=True)

    data_dir: Path = Path("gainkeeper-data")
    """Holds the default database, and the token that the service makes for itself."""
    database_url: SecretStr | None = None
    tokens: SecretStr = SecretStr("")
    """Bearer tokens, separated by commas."""
    workers: int = Field(2, ge=1, le=64)
    """The most processes for long computations."""

    def database(self) -> str:
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        self.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        return f"sqlite:///{self.data_dir.resolve() / 'gainkeeper.db'}"
