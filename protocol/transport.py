"""ZeroMQ sockets under trio."""

from types import TracebackType
from typing import Self

import trio
import zmq

from holdfast.protocol.limits import FRAME_BYTES

_EVENTS, _POLLIN, _NOBLOCK = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.NOBLOCK)


class Endpoint:
    """A socket that one task reads and any task writes.

    The socket's `FD` is edge-triggered and any operation may use up the edge, so `EVENTS` is read
    again after each one, and a send wakes the reader if it finds that something has come.
    """

    def __init__(self, kind: int) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        self.socket.setsockopt(zmq.LINGER, 0)
        self.socket.setsockopt(zmq.MAXMSGSIZE, FRAME_BYTES)
        self.socket.setsockopt(zmq.RECONNECT_IVL, 10)
        self.socket.setsockopt(zmq.RECONNECT_IVL_MAX, 200)
        self._descriptor: int = self.socket.fileno()
        self._reader: trio.CancelScope | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        trio.lowlevel.notify_closing(self._descriptor)
        self.socket.close()

    def send(self, *parts: bytes) -> None:
        """Queue a message, or drop it if the peer's queue is full: senders repeat what matters."""
        try:
            self.socket.send_multipart(parts, _NOBLOCK)
        except zmq.Again:
            pass
        finally:
            if self._reader and self._is_readable():
                self._reader.cancel()

    def poll(self) -> list[bytes] | None:
        """The next message, if one is there."""
        return self.socket.recv_multipart(_NOBLOCK) if self._is_readable() else None

    async def receive(self) -> list[bytes]:
        if self._is_readable():
            await trio.lowlevel.checkpoint()
        while (parts := self.poll()) is None:
            with trio.CancelScope() as self._reader:
                await trio.lowlevel.wait_readable(self._descriptor)
            self._reader = None
        return parts

    def _is_readable(self) -> bool:
        return bool(int(self.socket.getsockopt(_EVENTS)) & _POLLIN)
