"""The service's settings, read from `GAINKEEPER_*` environment variables."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from gainkeeper.errors import SetupError
from gainkeeper.store.address import Address
from gainkeeper.store.disks import require_local_disk

_PREFIX = "GAINKEEPER_"
_OF_THE_CLIENT = ("url", "token")


def _from_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None


AnyCase = BeforeValidator(str.lower)
UserPath = Annotated[Path, AfterValidator(_from_home)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)

    data_dir: UserPath = Path("gainkeeper-data")
    """Holds the default database, and the token that the service makes for itself."""
    database_url: SecretStr | None = None
    tokens: SecretStr | None = None
    """Bearer tokens that may do everything, separated by commas."""
    tokens_file: UserPath | None = None
    read_tokens: SecretStr | None = None
    """Bearer tokens that may not change a run."""
    read_tokens_file: UserPath | None = None
    workers: int = Field(2, ge=1, le=64)
    """The most long computations at once."""
    max_requests: int = Field(2048, ge=1)
    """The most requests in progress at once, and so the longest queue for the writer."""
    drain_seconds: int = Field(25, ge=0)
    """How long requests in progress may take after SIGTERM."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    log_format: Annotated[Literal["auto", "json", "text"], AnyCase] = "auto"
    """`auto` is text on a terminal and JSON elsewhere."""

    def database(self) -> Address:
        if self.database_url is None:
            return Address.of_file(self.data_dir / "gainkeeper.db")
        return Address.parse(self.database_url.get_secret_value())

    def folder(self) -> Path:
        """Where the data is, if it is in files at all. Made on first use, for this user alone."""
        file = self.database().file
        folder = file.parent if file else self.data_dir.resolve()
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as failure:
            raise SetupError(
                f"Cannot make the folder {folder}: {failure.strerror}. "
                f"Set {variable('data_dir')} to one that this user may write to."
            ) from None
        return folder

    def prepared_database(self) -> Address:
        address = self.database()
        if address.file:
            require_local_disk(address.file)
            self.folder()
        return address


def variable(setting: str) -> str:
    return _PREFIX + setting.upper()


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as failure:
        lines = (
            f"{variable(str(details['loc'][0]))}: {details['msg']} (got {details['input']!r})."
            for details in failure.errors()
        )
        raise SetupError("\n".join(lines)) from None


def unknown_variables() -> list[str]:
    """Likely misspellings. They cannot be refused: Kubernetes adds names with this prefix."""
    known = {variable(name) for name in (*Settings.model_fields, *_OF_THE_CLIENT)}
    return sorted(name for name in os.environ if name.startswith(_PREFIX) and name not in known)
