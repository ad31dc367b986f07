"""Uvicorn's HTTP protocol, with bounds on how long and how slow a caller may be.

Only the callbacks of asyncio and httptools are extended.
"""

import asyncio
import logging
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gainkeeper.schemas import limits

logger = logging.getLogger(__name__)

_TOO_LONG = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n"
    b"A URL and its headers hold at most %d bytes." % limits.HEAD_BYTES
)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_UPGRADE = re.compile(rb"\nupgrade:[^\n]*", re.IGNORECASE)


class HttpProtocol(HttpToolsProtocol):
    def __init__(self, *, app_state: dict[str, Any], **arguments: Any) -> None:
        # Uvicorn copies the state for each request. What is put in `connection` outlives that.
        super().__init__(app_state=app_state | {"connection": {}}, **arguments)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._connection = transport
        self._head, self._head_bytes, self._in_body = b"", 0, False
        self._received, self._requests, self._awaited = 0, 0, True
        self._progress: tuple[int, int, int] | None = None
        self._watch_pace()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._awaited = True
        if not self._in_body:
            self._head_bytes += len(data)
            data = self._without_upgrade(data)
        if data:
            super().data_received(data)
        # Uvicorn alone would buffer an endless header, from a caller who has shown no token yet.
        if self._head_bytes > limits.HEAD_BYTES and not self._connection.is_closing():
            self._connection.write(_TOO_LONG)
            self._connection.close()

    def on_headers_complete(self) -> None:
        self._head_bytes, self._in_body = 0, True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = self._awaited = False
        self._requests += 1
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._progress = None
        super().resume_writing()

    def _without_upgrade(self, data: bytes) -> bytes:
        """Java and `curl --http2` offer HTTP/2, which a server may ignore (RFC 9110, 7.8).

        httptools would skip the body of such a request, and might read it as the next one. So a
        head is held back until it is whole. What is not text goes on at once, to be refused.
        """
        data, self._head = self._head + data, b""
        if end := _END_OF_HEAD.search(data):
            if _UPGRADE.search(data, 0, end.start()):
                return _UPGRADE.sub(b"", data[: end.start()]) + data[end.start() :]
        elif data[:1].isalpha():
            self._head, data = data, b""
        return data

    def _watch_pace(self) -> None:
        """One timer per connection, because one per request would slow every report."""
        self._watch = asyncio.get_running_loop().call_later(limits.STALL_SECONDS, self._watch_pace)
        unsent = self._connection.get_write_buffer_size()
        is_callers_turn = unsent or (self._awaited and self._connection.is_reading())
        before = self._progress
        self._progress = (self._requests, self._received, unsent) if is_callers_turn else None
        if before and is_callers_turn:
            requests, received, was_unsent = before
            moved = self._received - received + abs(was_unsent - unsent)
            if self._requests == requests and moved < limits.STALL_BYTES:
                logger.info("Closed a stalled connection")
                self._connection.abort()
