"""Routes whose only parameter is a run's name skip FastAPI's general machinery.

That machinery would be a tenth of the cost of a report.
"""

from collections.abc import Callable, Coroutine
from functools import lru_cache
from inspect import signature
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from gainkeeper.schemas.base import Name
from gainkeeper.schemas.findings import RefusalError
from gainkeeper.schemas.parsing import finding_at

_NAME = TypeAdapter(Name)


class LeanRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if list(signature(self.endpoint).parameters) != ["request", "name"]:
            return super().get_route_handler()

        async def handle(request: Request) -> Response:
            response: Response = await self.endpoint(request, _checked(request.path_params["name"]))
            return response

        return handle


@lru_cache(maxsize=4096)
def _checked(name: str) -> str:
    try:
        return _NAME.validate_python(name)
    except ValidationError as failure:
        raise RefusalError(422, finding_at("name", failure.errors()[0])) from None
