"""Who may call. Others are refused before any route sees them, and before a body is read."""

import hashlib
import hmac
import os
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import lru_cache
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

from gainkeeper.api.peers import user_of
from gainkeeper.errors import RefusalError, error

Headers = Mapping[bytes, bytes]

_PRIVATE = ("/v1/", "/metrics")
READING_METHODS = ("GET", "HEAD")


class Right(Enum):
    READ = auto()
    WRITE = auto()


class Tokens:
    """Holds digests, so that comparing takes the same time whatever a token's length."""

    def __init__(
        self, write: Iterable[str] = (), read: Iterable[str] = (), *, only_owner: bool = False
    ) -> None:
        self.only_owner = only_owner
        """Without tokens: whether this machine's other users are refused."""
        self._rights = [(_digest(token.encode()), Right.WRITE) for token in write]
        self._rights += [(_digest(token.encode()), Right.READ) for token in read]
        self.required = bool(self._rights)

    def right_of(self, offered: bytes) -> Right | None:
        digest, found = _digest(offered), None
        for known, right in self._rights:
            if hmac.compare_digest(digest, known):
                found = right
        return found


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class AuthMiddleware:
    """Pages, `/docs` and `/health` hold no data, and need no token."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if not self._tokens.required:
            _refuse_web_pages(scope, headers)
            if self._tokens.only_owner and scope["path"].startswith(_PRIVATE):
                _refuse_other_users(scope)
            scope["auth"] = Right.WRITE
        elif scope["path"].startswith(_PRIVATE):
            scope["auth"] = _right_of_token(headers, self._tokens)
        await self._app(scope, receive, send)


def require_write(scope: Scope) -> None:
    if scope.get("auth") is not Right.WRITE:
        message = "This token is read-only. To change a run, use a read-write token."
        raise RefusalError(403, error("read_only_token", (), message))


def _right_of_token(headers: Headers, tokens: Tokens) -> Right:
    scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
    right = tokens.right_of(offered.strip()) if scheme.lower() == b"bearer" else None
    if right is None:
        message = "Send the header 'Authorization: Bearer <token>' with a token of this service."
        raise RefusalError(401, error("unauthorized", (), message))
    return right


def _refuse_other_users(scope: Scope) -> None:
    connection = scope["state"]["connection"]
    if "user" not in connection:
        connection["user"] = scope["client"] and user_of(scope["client"], scope["server"])
    if connection["user"] != os.geteuid():
        message = (
            "This service has no tokens, so only the user who started it may call it. Start your "
            "own on another --port, or ask that user to set GAINKEEPER_TOKENS and give you one."
        )
        raise RefusalError(403, error("foreign_user", (), message))


def _refuse_web_pages(scope: Scope, headers: Headers) -> None:
    """Any page can make its visitor's browser call loopback, but cannot forge these headers."""
    host = headers.get(b"host", b"localhost")
    if not _names_loopback(host):  # A page may have pointed its own name at 127.0.0.1.
        message = "Without tokens only loopback names are accepted. Set GAINKEEPER_TOKENS."
        raise RefusalError(403, error("foreign_host", (), message))
    origin = headers.get(b"origin")
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") or (
        origin is not None and origin.partition(b"://")[2] != host
    )
    if foreign and not _follows_link(scope, headers):
        message = "Other web pages may not call this service. Use its own pages, or a program."
        raise RefusalError(403, error("foreign_origin", (), message))


def _follows_link(scope: Scope, headers: Headers) -> bool:
    """To one of our pages in a window of its own. In a frame it could be clicked unawares."""
    return (
        headers.get(b"sec-fetch-dest") == b"document"
        and scope["method"] in READING_METHODS
        and not scope["path"].startswith(_PRIVATE)
    )


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    name = host.decode("latin-1").lower()
    return is_loopback(name[1:].partition("]")[0] if name[:1] == "[" else name.partition(":")[0])
