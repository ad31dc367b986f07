"""A service for one command: in its process, on loopback, with a token and a passing database."""

import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import anyio

from gainkeeper.workers import R, Workers


class Endpoint(NamedTuple):
    """Callers may connect before the service is up, so they need not wait for it to start."""

    listener: socket.socket
    token: str

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.listener.getsockname()[1]}"


class _Threads(Workers):
    """With one sampler, nobody waits for the interpreter's lock, and a process is slow to start."""

    async def _call(self, work: Callable[[], R], *, finish: bool) -> R:
        return await anyio.to_thread.run_sync(work)


@contextmanager
def endpoint() -> Iterator[Endpoint]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield Endpoint(listener, secrets.token_hex(32))


@contextmanager
def serving(endpoint: Endpoint, folder: Path) -> Iterator[None]:
    from gainkeeper.api.auth import Tokens
    from gainkeeper.keeper import Keeper
    from gainkeeper.server.main import server_for
    from gainkeeper.server.settings import Settings
    from gainkeeper.store.address import Address
    from gainkeeper.store.store import Store

    defaults = Settings.model_construct()
    with closing(Store(Address.of_file(folder / "gainkeeper.db").url)) as store:
        server = server_for(Keeper(store, _Threads(1)), Tokens([endpoint.token]), defaults)
        thread = Thread(target=server.run, args=([endpoint.listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
