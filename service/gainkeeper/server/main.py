"""Starting the service, and stopping it cleanly."""

import errno
import gc
import logging
import resource
import signal
import socket
from contextlib import closing, suppress

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gainkeeper.api.admission import Front
from gainkeeper.api.app import create_app
from gainkeeper.api.shortcut import ReportShortcut
from gainkeeper.errors import SetupError
from gainkeeper.keeper import Keeper
from gainkeeper.schemas import limits
from gainkeeper.server import logs
from gainkeeper.server.settings import read_settings, unknown_variables
from gainkeeper.server.tokens import tokens_for
from gainkeeper.store.store import Store
from gainkeeper.workers import Workers

logger = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 75
_OPEN_FILES = 10_240


def serve(host: str, port: int) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests in progress are answered."""
    settings = read_settings()
    logs.configure(settings)
    for name in unknown_variables():
        logger.warning("%s is not a setting, and is ignored. Check its spelling.", name)
    address = settings.prepared_database()
    _allow_many_connections()

    # Uvicorn drains on either signal and then raises it again. Both then end the block below.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _listen(host, port) as listener:
        bound_host, bound_port = listener.getsockname()[:2]
        tokens = tokens_for(settings, bound_host)
        with closing(Store(address.url)) as store, closing(Workers(settings.workers)) as workers:
            app = ReportShortcut(create_app(Keeper(store, workers)))
            _collect_rarely()
            config = uvicorn.Config(
                Front(app, tokens, settings.max_requests),
                http=_BoundedHeads,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=settings.drain_seconds,
            )
            url = f"http://{f'[{host}]' if ':' in host else host}:{bound_port}"
            logger.info("Serving at %s", url, extra={"database": str(address)})
            uvicorn.Server(config).run([listener])
    logger.info("Stopped")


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


class _BoundedHeads(HttpToolsProtocol):
    """Uvicorn alone would buffer an endless header, from a caller who has shown no token yet."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:  # The head is complete.
            self._head_bytes = 0
            return
        self._head_bytes += len(data)
        if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A URL and its headers hold at most {limits.HEAD_BYTES} bytes.")
