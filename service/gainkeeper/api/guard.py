"""Refuses callers before any route sees them."""

import hmac
from collections.abc import Sequence

from starlette.datastructures import URL, Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from gainkeeper.access import is_loopback
from gainkeeper.api.problems import problem
from gainkeeper.schemas.findings import RefusalError, error


class Guard:
    """With tokens, `/v1` needs one. Without, only loopback names are served."""

    def __init__(self, app: ASGIApp, tokens: Sequence[str]) -> None:
        self._app = app
        self._tokens = [token.encode() for token in tokens]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (self._app if refusal is None else problem(refusal))(scope, receive, send)

    def _refusal(self, scope: Scope) -> RefusalError | None:
        if not self._tokens:
            # A web page can point its own name at 127.0.0.1, but the browser still sends that name.
            if is_loopback(URL(scope=scope).hostname or ""):
                return None
            message = "Without tokens only loopback names are served. Set GAINKEEPER_TOKENS."
            return RefusalError(403, error("foreign_host", "", message))
        if not scope["path"].startswith("/v1/"):
            return None
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = [hmac.compare_digest(offered.encode(), token) for token in self._tokens]
        if scheme.lower() == "bearer" and any(matches):
            return None
        message = "Send the header 'Authorization: Bearer <token>' with a token of this service."
        return RefusalError(401, error("unauthorized", "", message))
