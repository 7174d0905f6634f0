"""An HTTP proxy that forwards to loopback only and records what it was asked for."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.simulators import HOST, Listener, sever

HOP_HEADERS = {"connection", "proxy-connection", "proxy-authorization"}


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # An absolute URI, or host:port for CONNECT.
    authorization: str | None


class Proxy:
    """Use as a context manager. Requests land in `passed` or in `refused`."""

    def __init__(self):
        self.passed = []
        self.refused = []
        self.refusal = None

    def __enter__(self):
        self._listener = Listener(lambda connection: _Handler(connection, (HOST, 0), self))
        self._listener.start()
        self.url = self._listener.url
        return self

    def __exit__(self, *_):
        self._listener.close()

    def refuse(self, status=403):
        """Answer new requests with this status until `allow`."""
        self.refusal = status

    def allow(self):
        self.refusal = None


class _Handler(BaseHTTPRequestHandler):
    """Serves one request, then relays bytes: closing after each lets every request be seen."""

    rbufsize = 0  # What follows the head must stay in the socket for the relay.

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        if upstream := self._connect(urlsplit(f"//{self.path}")):
            with upstream:
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                _relay(self.connection, upstream)

    def do_GET(self):
        target = urlsplit(self.path)
        if upstream := self._connect(target):
            path = (target.path or "/") + (f"?{target.query}" if target.query else "")
            headers = [f"{k}: {v}" for k, v in self.headers.items() if k.lower() not in HOP_HEADERS]
            head = [f"{self.command} {path} HTTP/1.1", *headers, "Connection: close", "", ""]
            with upstream:
                upstream.sendall("\r\n".join(head).encode("latin-1"))
                _relay(self.connection, upstream)

    def do_POST(self):
        self.do_GET()

    def _connect(self, target):
        proxy = self.server
        request = Request(self.command, self.path, self.headers["Proxy-Authorization"])
        status = proxy.refusal if target.hostname in (HOST, "localhost") else 403
        if status is None:
            try:
                upstream = socket.create_connection((HOST, target.port or 80))
            except OSError:
                status = 502
            else:
                upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                proxy.passed.append(request)
                return upstream
        proxy.refused.append(request)
        # Closing over an unread body would reset the connection and could lose the refusal.
        if size_bytes := int(self.headers["Content-Length"] or 0):
            self.connection.recv(size_bytes, socket.MSG_WAITALL)
        line = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"
        self.wfile.write(f"{line}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
        return None


def _relay(client, upstream):
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        sever(source)
        sever(sink)

    answers = threading.Thread(target=copy, args=(upstream, client), daemon=True)
    answers.start()
    copy(client, upstream)
    answers.join()
