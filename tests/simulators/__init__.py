"""Loopback stand-ins for the far side, and the listener that they share."""

import socket
import threading
from contextlib import suppress

HOST = "127.0.0.1"


def sever(connection):
    """Wake every thread that is blocked on the socket, which closing it would not do."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Listener:
    """Runs `serve(connection)` in a thread per connection; stops at once and can start again."""

    def __init__(self, serve):
        self._serve = serve
        self._lock = threading.Lock()
        self._connections = set()
        self._threads = []
        self._socket = None
        # Bound but never listening: it keeps the port from parallel tests while we are stopped.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind((HOST, 0))
        self.port = self._reservation.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"

    def start(self):
        if self._socket is None:
            self._socket = socket.create_server((HOST, self.port))
            self._acceptor = threading.Thread(target=self._accept, daemon=True)
            self._acceptor.start()

    def stop(self):
        """Refuse new connections and cut the open ones."""
        if self._socket is None:
            return
        sever(self._socket)
        self._acceptor.join()
        self._socket.close()
        self._socket = None
        with self._lock:
            for connection in self._connections:
                sever(connection)

    def close(self):
        """Stop for good. The owner must first wake any `serve` that waits on something else."""
        self.stop()
        for thread in self._threads:
            thread.join()
        self._reservation.close()

    def _accept(self):
        while True:
            try:
                connection, _ = self._socket.accept()
            except ConnectionAbortedError:
                continue
            except OSError:
                return
            with self._lock:
                self._connections.add(connection)
            thread = threading.Thread(target=self._run, args=(connection,), daemon=True)
            self._threads = [*(t for t in self._threads if t.is_alive()), thread]
            thread.start()

    def _run(self, connection):
        try:
            with suppress(OSError):  # Clients are killed on purpose.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(connection)
        finally:
            with self._lock:
                self._connections.discard(connection)
                connection.close()
