"""Starting the service, and stopping it cleanly."""

import errno
import gc
import logging
import os
import resource
import signal
import socket
from contextlib import closing, suppress

import uvicorn

from gainkeeper.api.app import create_app
from gainkeeper.api.auth import Tokens
from gainkeeper.errors import SetupError
from gainkeeper.keeper import Keeper
from gainkeeper.server import logs
from gainkeeper.server.protocol import HttpProtocol
from gainkeeper.server.settings import Settings, read_settings, unknown_variables
from gainkeeper.server.tokens import tokens_for
from gainkeeper.store.store import Store
from gainkeeper.workers import Workers

logger = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 75
_OPEN_FILES = 10_240


def serve(host: str, port: int) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests in progress are finished."""
    settings = read_settings()
    logs.configure(settings)
    for name in unknown_variables():
        logger.warning("%s is not a setting, and is ignored. Check its spelling.", name)
    address = settings.prepared_database()
    _allow_many_connections()
    os.environ["PYTHONSAFEPATH"] = "1"  # A worker must not import from the current folder.

    # Uvicorn drains on either signal and then raises it again. Both then end the block below.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _listen(host, port) as listener:
        bound_host, bound_port = listener.getsockname()[:2]
        tokens = tokens_for(settings, bound_host)
        with closing(Store(address.url)) as store:
            keeper = Keeper(store, Workers(settings.workers))
            server = server_for(keeper, tokens, settings)
            url = f"http://{f'[{host}]' if ':' in host else host}:{bound_port}"
            logger.info("Serving at %s", url, extra={"database": str(address)})
            server.run([listener])
    logger.info("Stopped")


def server_for(keeper: Keeper, tokens: Tokens, settings: Settings) -> uvicorn.Server:
    app = create_app(keeper, tokens, settings.max_requests)
    _collect_rarely()
    config = uvicorn.Config(
        app,
        http=HttpProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
    )
    return uvicorn.Server(config)


def _collect_rarely() -> None:
    """Requests make few cycles, and a full collection of the imported modules would set the p99."""
    gc.freeze()
    gc.set_threshold(20_000)


def _allow_many_connections() -> None:
    """Each chain keeps one open, and the usual allowance of 1,024 files is one run's worth."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as failure:
        if failure.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is taken. Stop the program that has it, or choose another --port."
            ) from None
        raise SetupError(f"Cannot listen: {failure.strerror}. Check --host and --port.") from None
    # Connections inherit it, so a node that dies in mid-request does not keep its place for ever.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    return listener
