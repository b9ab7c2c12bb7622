"""Sockets and threads: each connection has a thread of its own, so none can hold up another.

No socket has a time-out. A time-out starts afresh with every byte, so a client
that drips would never meet it, and it doubles the system calls of a request.
Instead a connection says how long it will wait for its next step, and one
watchdog counts the seconds. Counting, unlike a clock, is not moved by a test
that freezes time.
"""

import math
import selectors
import socket
import sys
import threading
from contextlib import suppress
from io import BufferedReader, BytesIO
from typing import Any, NamedTuple
from wsgiref.types import WSGIApplication, WSGIEnvironment

from minidyn.server import messages
from minidyn.server.replies import STATUS_LINES, Headers


class ConnectionLimits(NamedTuple):
    idle_seconds: float = 30
    """For the first byte of a request."""
    transfer_seconds: float = 20
    """For the rest of it; and again for the client to take the reply."""
    connections: int = 1000
    """One more closes whichever has kept us waiting longest."""


class Listener:
    def __init__(self, host: str, port: int, connection_limits: ConnectionLimits) -> None:
        self._socket = _listen(host, port)
        self.address: tuple[str, int] = self._socket.getsockname()[:2]
        self._limits = connection_limits
        self._connections: dict[_Connection, None] = {}  # A set, oldest first.
        self._stopping = threading.Event()
        self._bell, self._bell_push = socket.socketpair()
        self._threads: list[threading.Thread] = []

    def start(self, app: WSGIApplication) -> None:
        self._threads = [
            threading.Thread(target=self._accept_all, args=(app,), name="minidyn", daemon=True),
            threading.Thread(target=self._watch, name="minidyn-watchdog", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._bell_push.close()
        for thread in self._threads:
            thread.join()
        self._bell.close()
        self._socket.close()
        for connection in self._connections.copy():
            self._hang_up(connection)

    def _accept_all(self, app: WSGIApplication) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while selector.select() and not self._stopping.is_set():
                try:
                    self._accept(app)
                except (BlockingIOError, ConnectionError):
                    continue  # The client left first.
                except (OSError, RuntimeError):
                    self._make_room()  # The process is out of file descriptors or threads.
                    self._stopping.wait(0.001)

    def _accept(self, app: WSGIApplication) -> None:
        client, _ = self._socket.accept()
        if len(self._connections) >= self._limits.connections:
            self._make_room()
        connection = _Connection(client, app, self.address, self._limits)
        self._connections[connection] = None
        threading.Thread(
            target=self._serve, args=(connection,), name="minidyn-connection", daemon=True
        ).start()

    def _serve(self, connection: "_Connection") -> None:
        try:
            connection.serve()
        finally:
            self._connections.pop(connection, None)

    def _make_room(self) -> None:
        if connections := self._connections.copy():
            self._hang_up(max(connections, key=lambda connection: connection.waited))

    def _watch(self) -> None:
        tick = min(self._limits.idle_seconds, self._limits.transfer_seconds) / 20
        while not self._stopping.wait(tick):
            for connection in self._connections.copy():
                connection.waited += tick
                if connection.waited > connection.will_wait:
                    self._hang_up(connection)

    def _hang_up(self, connection: "_Connection") -> None:
        """Wake the connection's thread, which then closes the socket."""
        self._connections.pop(connection, None)
        with suppress(OSError):
            connection.client.shutdown(socket.SHUT_RDWR)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listening = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    listening.setblocking(False)
    return listening


class _Connection:
    def __init__(
        self,
        client: socket.socket,
        app: WSGIApplication,
        address: tuple[str, int],
        connection_limits: ConnectionLimits,
    ) -> None:
        self.client = client
        self._wait_up_to(connection_limits.idle_seconds)
        self._app = app
        self._limits = connection_limits
        self._environ: WSGIEnvironment = {
            "SCRIPT_NAME": "",
            "SERVER_NAME": address[0],
            "SERVER_PORT": str(address[1]),
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.errors": sys.stderr,
            "wsgi.multithread": True,
            "wsgi.multiprocess": False,
            "wsgi.run_once": False,
        }

    def serve(self) -> None:
        with self.client, self.client.makefile("rb") as stream, suppress(OSError):
            self.client.settimeout(None)
            self.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            try:
                while stream.peek(1) and self._answer(self._read(stream)):
                    self._wait_up_to(self._limits.idle_seconds)
            except messages.Unreadable as unreadable:
                status, headers, body = unreadable.answer
                self.client.sendall(messages.render(STATUS_LINES[status], headers, body, False))
                self._drain()

    def _wait_up_to(self, seconds: float) -> None:
        self.waited = 0.0
        self.will_wait = seconds

    def _read(self, stream: BufferedReader) -> WSGIEnvironment:
        self._wait_up_to(self._limits.transfer_seconds)
        environ = self._environ.copy()
        messages.read_head(stream, environ)
        length = messages.body_length(environ)
        if environ.get("HTTP_EXPECT", "").lower() == "100-continue":
            self.client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = messages.read_body(stream, length)
        environ["CONTENT_LENGTH"] = str(len(body))
        environ["wsgi.input"] = BytesIO(body)
        return environ

    def _answer(self, environ: WSGIEnvironment) -> bool:
        """Run the app and send its reply. Returns whether the connection goes on."""
        self.waited = -math.inf  # Now it is the client that waits.
        started: list[tuple[str, Headers]] = []
        parts: list[bytes] = []

        def start_response(status: str, headers: Headers, _: object = None) -> Any:
            started.append((status, headers))
            return parts.append

        parts += self._app(environ, start_response)
        body = b"" if environ["REQUEST_METHOD"] == "HEAD" else b"".join(parts)
        keep_alive = messages.keeps_alive(environ)
        self._wait_up_to(self._limits.transfer_seconds)
        self.client.sendall(messages.render(*started[-1], body, keep_alive))
        return keep_alive

    def _drain(self) -> None:
        # Closing on unread bytes resets the connection, and the client loses our reply.
        self.client.shutdown(socket.SHUT_WR)
        while self.client.recv(65536):
            pass
