"""One exchange with the service.

httpx serves TLS, proxies and forms. Plain HTTP goes through `http.client`, which takes a quarter
off a report's time, and off the client's import.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from multiprocessing.connection import wait
from typing import IO, NamedTuple
from urllib.parse import SplitResult
from urllib.request import getproxies, proxy_bypass

_LOOPBACK = ("127.0.0.1", "localhost", "::1")

Form = Mapping[str, bytes | IO[bytes]]


class Request(NamedTuple):
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes | Iterable[bytes] | None


class Reply(NamedTuple):
    status: int
    retry_after: str
    content: bytes


class NoReplyError(Exception):
    """The service may or may not have had the request."""


class NotSentError(NoReplyError):
    """The request never left this machine."""


class PlainTransport:
    def __init__(self, host_and_port: str, timeout: float) -> None:
        self._new_connection = partial(HTTPConnection, host_and_port, timeout=timeout)
        self._idle: list[HTTPConnection] = []

    def send(self, request: Request) -> Reply:
        connection = self._connection()
        try:
            with suppress(ConnectionError):  # A refusal can come before the whole body has gone.
                connection.request(request.method, request.target, request.body, request.headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.getheader("Retry-After", ""), response.read())
        except BaseException as failure:
            connection.close()
            if isinstance(failure, OSError | HTTPException):
                raise NoReplyError(failure) from failure
            raise
        self._idle.append(connection)
        return reply

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connection(self) -> HTTPConnection:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._new_connection()
        if connection.sock and not wait([connection.sock], 0):  # If readable, it has been closed.
            return connection
        connection.close()
        try:
            connection.connect()
        except OSError as failure:
            raise NotSentError(failure) from failure
        return connection


class HttpxTransport:
    def __init__(self, origin: str, proxy: str | None, timeout: float) -> None:
        import httpx

        transport = httpx.HTTPTransport(proxy=proxy)
        self._http = httpx.Client(base_url=origin, transport=transport, timeout=timeout)

    def send(self, request: Request) -> Reply:
        import httpx

        method, target, headers, body = request
        try:
            response = self._http.request(method, target, headers=headers, content=body)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as failure:
            raise NotSentError(failure) from failure
        except httpx.TransportError as failure:
            raise NoReplyError(failure) from failure
        retry_after = response.headers.get("Retry-After", "")
        return Reply(response.status_code, retry_after, response.content)

    def close(self) -> None:
        self._http.close()


def transport_to(url: SplitResult, timeout: float) -> PlainTransport | HttpxTransport:
    host = url.hostname or ""
    # A cluster's proxy cannot reach loopback, whatever the environment says.
    proxy = None if host in _LOOPBACK or proxy_bypass(host) else getproxies().get(url.scheme)
    if url.scheme == "http" and proxy is None:
        return PlainTransport(url.netloc, timeout)
    return HttpxTransport(f"{url.scheme}://{url.netloc}", proxy, timeout)


def with_form(request: Request, form: Form) -> Request:
    """Files are read as they are sent, and again for a retry."""
    import httpx

    encoded = httpx.Request(request.method, "/", headers=request.headers, files=form)
    assert isinstance(encoded.stream, Iterable)
    return request._replace(headers=encoded.headers, body=encoded.stream)
