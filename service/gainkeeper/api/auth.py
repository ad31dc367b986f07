"""Refuses callers before any route sees them, and before their bodies are read."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from starlette.types import Scope

from gainkeeper.schemas.findings import RefusalError, error, invalid
from gainkeeper.server.tokens import Right, Tokens, is_loopback

Headers = Mapping[bytes, bytes]

_PRIVATE = ("/v1/", "/metrics")
_READING = ("GET", "HEAD")
_STATELESS = re.compile(r"/v1/(?!runs).*|/v1/runs/[^/]+/beast-state")


def check_caller(scope: Scope, headers: Headers, tokens: Tokens) -> None:
    """Pages, `/docs` and `/health` hold no data, and need no token."""
    if not tokens.required:
        _refuse_web_pages(scope, headers)
    elif scope["path"].startswith(_PRIVATE):
        _require_token(scope, headers, tokens)


def check_path(raw_path: bytes) -> None:
    """Routing sees the decoded path, where either fault would lead to another run or route."""
    if b"%" not in raw_path or not raw_path.startswith(b"/v1/runs/"):
        return
    if b"%2f" in raw_path.lower():
        raise invalid("invalid_name", "name", "The name is part of a URL: use one without '/'.")
    try:
        unquote(raw_path, errors="strict")
    except UnicodeDecodeError:
        message = "The name is not UTF-8. Percent-encode its UTF-8 bytes, such as %C3%A9 for é."
        raise invalid("invalid_name", "name", message) from None


def _require_token(scope: Scope, headers: Headers, tokens: Tokens) -> None:
    scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
    right = tokens.right_of(offered.strip()) if scheme.lower() == b"bearer" else None
    if right is None:
        message = "Send the header 'Authorization: Bearer <token>' with a token of this service."
        raise RefusalError(401, error("unauthorized", "", message))
    if right is Right.READ and not _changes_nothing(scope["method"], scope["path"]):
        message = "This token is read-only. To change a run, use a read-write token."
        raise RefusalError(403, error("read_only_token", "", message))


def _changes_nothing(method: str, path: str) -> bool:
    return method in _READING or (method == "POST" and bool(_STATELESS.fullmatch(path)))


def _refuse_web_pages(scope: Scope, headers: Headers) -> None:
    """Any page can make its visitor's browser call loopback, but cannot forge these headers."""
    host = headers.get(b"host", b"localhost")
    if not _names_loopback(host):  # A page may have pointed its own name at 127.0.0.1.
        message = "Without tokens only loopback names are served. Set GAINKEEPER_TOKENS."
        raise RefusalError(403, error("foreign_host", "", message))
    origin = headers.get(b"origin")
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") or (
        origin is not None and origin.partition(b"://")[2] != host
    )
    if foreign and not _follows_link(scope, headers):
        message = "Other web pages may not call this service. Use its own pages, or a program."
        raise RefusalError(403, error("foreign_origin", "", message))


def _follows_link(scope: Scope, headers: Headers) -> bool:
    """To one of our pages in a window of its own. In a frame it could be clicked unawares."""
    return (
        headers.get(b"sec-fetch-dest") == b"document"
        and scope["method"] in _READING
        and not scope["path"].startswith(_PRIVATE)
    )


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    name = host.decode("latin-1").lower()
    return is_loopback(name[1:].partition("]")[0] if name[:1] == "[" else name.partition(":")[0])
