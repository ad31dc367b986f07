"""An HTTP proxy on loopback that misbehaves as planned, and can serve under a path prefix."""

import http.client
from collections import deque
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

LOSE_RESPONSE = "lose"


class Gateway(ThreadingHTTPServer):
    """Each request takes the next of `plan`: `LOSE_RESPONSE`, or `(status, headers, body)`."""

    def __init__(self, service, prefix=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{prefix}"
        self.service, self.prefix, self.plan = service, prefix, deque()

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An interrupted client hangs up at any moment."""


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        step = self.server.plan.popleft() if self.server.plan else None
        if not self.path.startswith(self.server.prefix):
            step = 404, {}, b""
        status, headers, content = step if isinstance(step, tuple) else self._forward(body)
        if step != LOSE_RESPONSE:
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def _forward(self, body):
        path = self.path.removeprefix(self.server.prefix)
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.service.port)) as service:
            service.request(self.command, path, body, dict(self.headers))
            response = service.getresponse()
            kind = {"Content-Type": response.getheader("Content-Type", "")}
            return response.status, kind, response.read()

    def log_message(self, *_):
        pass
