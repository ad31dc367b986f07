"""Uvicorn's HTTP protocol, with a bound on a request's head."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gainkeeper.schemas import limits

_TOO_LONG = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n"
    b"A URL and its headers hold at most %d bytes." % limits.HEAD_BYTES
)


class HttpProtocol(HttpToolsProtocol):
    """Uvicorn alone would buffer an endless header, from a caller who has shown no token yet.

    Only the callbacks of asyncio and httptools are extended.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._connection, self._head_bytes, self._in_body = transport, 0, False

    def data_received(self, data: bytes) -> None:
        if not self._in_body:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > limits.HEAD_BYTES and not self._connection.is_closing():
            self._connection.write(_TOO_LONG)
            self._connection.close()

    def on_headers_complete(self) -> None:
        self._head_bytes, self._in_body = 0, True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()
