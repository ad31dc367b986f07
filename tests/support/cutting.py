"""A TCP proxy on loopback that loses answers on request."""

import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Event, Lock, Thread


class CuttingProxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port = self.server_address[1]
        self.target_port = target_port
        self._lock = Lock()
        self._marker = None
        self.dropped = Event()

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def drop_answer(self, containing):
        """Close the connection in place of the next answer with these bytes, and wait for that."""
        self.dropped.clear()
        self._marker = containing
        assert self.dropped.wait(60), "No answer came to be dropped"

    def should_drop(self, answer):
        with self._lock:
            if self._marker is None or self._marker not in answer:
                return False
            self._marker = None
            self.dropped.set()
            return True


class _Relay(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            requests = Thread(target=_pump, args=(self.request, target, lambda _: False))
            requests.daemon = True
            requests.start()
            _pump(target, self.request, self.server.should_drop)
            requests.join()


def _pump(source, sink, should_drop):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while (data := source.recv(65536)) and not should_drop(data):
            sink.sendall(data)
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
