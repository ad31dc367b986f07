"""How a request leaves. Over plain HTTP, `http.client` saves a sixth of a report's time."""

from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from multiprocessing.connection import wait
from urllib.request import getproxies, proxy_bypass

import httpx

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def transport_to(url: httpx.URL, timeout: float) -> httpx.BaseTransport:
    # A cluster's proxy cannot reach loopback, whatever the environment says.
    direct = url.host in _LOOPBACK or proxy_bypass(url.host)
    proxy = None if direct else getproxies().get(url.scheme)
    if url.scheme == "http" and proxy is None:
        return _PlainTransport(url.netloc.decode(), timeout)
    return httpx.HTTPTransport(proxy=proxy)


class _PlainTransport(httpx.BaseTransport):
    def __init__(self, host: str, timeout: float) -> None:
        self._host = host
        self._timeout = timeout
        self._idle: list[HTTPConnection] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        connection, target = self._connection(), request.url.raw_path.decode()
        try:
            with suppress(ConnectionError):  # A refusal can come before the whole body has gone.
                body = request.stream if isinstance(request.stream, httpx.SyncByteStream) else None
                connection.request(request.method, target, body, dict(request.headers.items()))
            answer = connection.getresponse()
            content = answer.read()
        except BaseException as failure:
            connection.close()
            if isinstance(failure, OSError | HTTPException):
                raise httpx.ReadError(str(failure)) from failure
            raise
        self._idle.append(connection)
        return httpx.Response(answer.status, headers=answer.getheaders(), content=content)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connection(self) -> HTTPConnection:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = HTTPConnection(self._host, timeout=self._timeout)
        if connection.sock and not wait([connection.sock], 0):  # If readable, it has been closed.
            return connection
        connection.close()
        try:
            connection.connect()
        except OSError as failure:
            raise httpx.ConnectError(str(failure)) from failure
        return connection
