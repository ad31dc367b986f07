"""Who may call the service."""

import logging
import os
import secrets
from ipaddress import ip_address
from pathlib import Path

from gainkeeper.settings import Settings

logger = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def tokens_for(settings: Settings, host: str) -> list[str]:
    """Beyond loopback the service is never open: without tokens it makes one."""
    given = [token.strip() for token in settings.tokens.get_secret_value().split(",")]
    if any(given) or is_loopback(host):
        return list(filter(None, given))
    return [_own_token(settings.data_dir / "token")]


def _own_token(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(32))
    logger.warning("GAINKEEPER_TOKENS is not set. Send the bearer token in %s", path.resolve())
    return path.read_text().strip()
