"""Where the service's tokens come from."""

import logging
import os
import re
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from gainkeeper.api.auth import Tokens, is_loopback
from gainkeeper.api.peers import can_tell_users
from gainkeeper.errors import SetupError
from gainkeeper.files import atomic_write
from gainkeeper.server.settings import Settings, variable

logger = logging.getLogger(__name__)

_SENDABLE = re.compile(r"[!-~]+")


def tokens_for(settings: Settings, host: str) -> Tokens:
    """Only on loopback does the service go without. Where it needs a token, it makes one."""
    write = _configured("tokens", settings.tokens, settings.tokens_file)
    read = _configured("read_tokens", settings.read_tokens, settings.read_tokens_file)
    if set(write) & set(read):
        raise SetupError("A token is listed both as read-write and as read-only. Choose one.")
    if not write and not read and is_loopback(host):
        _require_open_on_purpose()
        if sys.platform != "linux":
            logger.warning("Every user of this machine may call. Set %s.", variable("tokens"))
            return Tokens()
        if can_tell_users(host):
            return Tokens(only_owner=True)
    return Tokens(write or _own_token(settings.folder() / "token"), read)


def _require_open_on_purpose() -> None:
    for name in map(variable, ("tokens", "tokens_file")):
        if name in os.environ:  # As after `GAINKEEPER_TOKENS=$(cat mistyped)`.
            raise SetupError(
                f"{name} is set but empty, which would leave the service open. "
                "Give it a value, or unset it."
            )
    if os.environ.get(variable("token")):
        logger.warning(
            "%s is for clients, so the service asks for no token. To require one, set %s.",
            variable("token"),
            variable("tokens"),
        )


def _configured(setting: str, listed: SecretStr | None, file: Path | None) -> list[str]:
    tokens = [] if listed is None else _split(listed.get_secret_value(), variable(setting))
    return tokens + ([] if file is None else _read(file))


def _read(file: Path) -> list[str]:
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except OSError as failure:
        raise SetupError(f"Cannot read the tokens in {file}: {failure.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"The tokens in {file} are not UTF-8 text. Save them so.") from None
    return _split(",".join(line for line in lines if not line.lstrip().startswith("#")), str(file))


def _split(text: str, source: str) -> list[str]:
    """An empty list is refused, since it would leave the service open."""
    tokens = [token for piece in re.split("[,\n]", text) if (token := piece.strip())]
    if not tokens or not all(map(_SENDABLE.fullmatch, tokens)):
        raise SetupError(
            f"{source} must hold one token or more, of ASCII characters without spaces, separated "
            "by commas or line breaks. A comment in a file takes a line of its own. "
            "`openssl rand -hex 32` makes a good token."
        )
    return tokens


def _own_token(path: Path) -> list[str]:
    if not path.exists():
        try:
            # Of two services that start together, the first wins.
            with suppress(FileExistsError), atomic_write(path, replace=False) as draft:
                draft.write_text(secrets.token_hex(32) + "\n")
        except OSError as failure:
            raise SetupError(
                f"Cannot write a token to {path}: {failure.strerror}. Set {variable('tokens')}."
            ) from None
    logger.warning("%s is not set, so callers need the token in %s", variable("tokens"), path)
    return _read(path)
