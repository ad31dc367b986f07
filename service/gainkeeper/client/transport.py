"""One exchange with the service.

httpx speaks TLS, goes through proxies and encodes forms. Plain HTTP goes through `http.client`,
which takes a fifth off a report's time.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from multiprocessing.connection import wait
from typing import IO, Any, NamedTuple
from urllib.parse import SplitResult
from urllib.request import getproxies, proxy_bypass

from gainkeeper.client.errors import GainkeeperError

_LOOPBACK = re.compile(r"127\.[\d.]+|localhost|::1")

Form = Mapping[str, bytes | IO[bytes]]


class Request(NamedTuple):
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes | Iterable[bytes] | None


class Reply(NamedTuple):
    status: int
    headers: Any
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
            reply = Reply(response.status, response.headers, response.read())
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
            if "CERTIFICATE_VERIFY_FAILED" in str(failure):  # Waiting would not help.
                remedy = "For a private certificate, set SSL_CERT_FILE to its authority's file."
                raise GainkeeperError(f"{failure}. {remedy}") from failure
            raise NotSentError(failure) from failure
        except httpx.TransportError as failure:
            raise NoReplyError(failure) from failure
        return Reply(response.status_code, response.headers, response.content)

    def close(self) -> None:
        self._http.close()


Transport = PlainTransport | HttpxTransport


def transport_to(url: SplitResult, timeout: float) -> Transport:
    proxy = _proxy_for(url)
    if url.scheme == "http" and proxy is None:
        return PlainTransport(url.netloc, timeout)
    return HttpxTransport(f"{url.scheme}://{url.netloc}", proxy, timeout)


def _proxy_for(url: SplitResult) -> str | None:
    """A cluster's proxy cannot reach loopback, whatever the environment says."""
    proxy = getproxies().get(url.scheme)
    if not proxy or _LOOPBACK.fullmatch(url.hostname or "") or proxy_bypass(url.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def with_form(request: Request, form: Form) -> Request:
    """Files are read as they are sent, and again for a retry."""
    import httpx

    encoded = httpx.Request(request.method, "/", headers=request.headers, files=form)
    assert isinstance(encoded.stream, Iterable)
    return request._replace(headers=encoded.headers, body=encoded.stream)
