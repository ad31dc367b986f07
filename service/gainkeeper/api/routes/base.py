"""What holds for every route of the API."""

import asyncio
from collections.abc import Callable, Coroutine
from inspect import signature
from typing import Any

import anyio
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Message

from gainkeeper.api.auth import READING_METHODS, require_write
from gainkeeper.errors import invalid, quote, suggest
from gainkeeper.keeper import Keeper

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class Route(APIRoute):
    """Refuses unknown query parameters: a misspelt `mode` must not start a new run.

    Any method but GET needs the right to write, unless the route is a `StatelessRoute`.
    """

    changes_runs = True

    def get_route_handler(self) -> Handler:
        handle, (_request, *parameters) = (
            super().get_route_handler(),
            signature(self.endpoint).parameters,
        )
        known = [name for name in parameters if f"{{{name}}}" not in self.path]

        async def checked(request: Request) -> Response:
            changes = self.changes_runs and request.method not in READING_METHODS
            if changes:
                require_write(request.scope)
            for name in request.query_params if request.scope["query_string"] else ():
                if name not in known:
                    message = f"Unknown query parameter {quote(name)}. {suggest(name, known)}"
                    raise invalid("unknown_field", (name,), message)
            return await (handle(request) if changes else _while_connected(handle, request))

        return checked


class StatelessRoute(Route):
    changes_runs = False


async def _while_connected(handle: Handler, request: Request) -> Response:
    """Work that changes nothing is dropped when its caller has gone."""
    request.scope["only_reads"] = True
    body_is_read = asyncio.Event()

    async def receive() -> Message:
        message = await request.receive()
        if not message.get("more_body"):
            body_is_read.set()
        return message

    async def cancel_on_disconnect() -> None:
        if request.method not in READING_METHODS:
            await body_is_read.wait()
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        watcher = asyncio.create_task(cancel_on_disconnect())
        try:
            return await handle(Request(request.scope, receive))
        finally:
            watcher.cancel()
    raise ClientDisconnect


def keeper_of(request: Request) -> Keeper:
    keeper: Keeper = request.app.state.keeper
    return keeper
