"""What holds for every route of the API."""

from collections.abc import Callable, Coroutine
from inspect import signature
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from gainkeeper.api.auth import READING_METHODS, require_write
from gainkeeper.errors import invalid, quote, suggest
from gainkeeper.keeper import Keeper


class Route(APIRoute):
    """Refuses unknown query parameters: a misspelt `mode` must not start a run afresh.

    Any method but GET needs the right to write, unless the route is a `StatelessRoute`.
    """

    changes_runs = True

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, (_request, *parameters) = (
            super().get_route_handler(),
            signature(self.endpoint).parameters,
        )
        known = [name for name in parameters if f"{{{name}}}" not in self.path]

        async def checked(request: Request) -> Response:
            if self.changes_runs and request.method not in READING_METHODS:
                require_write(request.scope)
            for name in request.query_params:
                if name not in known:
                    message = f"Unknown query parameter {quote(name)}. {suggest(name, known)}"
                    raise invalid("unknown_field", (name,), message)
            return await handle(request)

        return checked


class StatelessRoute(Route):
    changes_runs = False


def keeper_of(request: Request) -> Keeper:
    keeper: Keeper = request.app.state.keeper
    return keeper
