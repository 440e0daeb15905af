"""One end of the socket between a parent and its child, for code that may block."""

import select
import socket
import time
from contextlib import suppress
from typing import Any

from inference.process import frames

READ_BYTES = 1 << 18


class Disconnected(Exception):
    """The other process has closed its end, which usually means that it has ended."""


class Channel:
    """Only one thread may use a channel at a time."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.reader = frames.FrameReader()
        self.unsent = bytearray()  # `receive` writes these frames while it waits.
        self._poller = select.poll()

    def send(self, message: object) -> None:
        """Blocks while the socket is full. A closed connection is reported by `receive`."""
        with suppress(ConnectionError):
            self.socket.sendall(frames.encode(message))

    def receive(self, kind: Any, timeout: float | None = None) -> list[Any]:
        """Waits for at least one message of the type `kind`, or returns none after `timeout`.

        It stops reading once a message is complete, so a flood of them cannot hold the caller.
        """
        deadline = time.monotonic() + (timeout or 0)
        with suppress(ConnectionError):
            while True:
                writing = select.POLLOUT if self.unsent else 0
                self._poller.register(self.socket, select.POLLIN | writing)
                left = None if timeout is None else max(0, deadline - time.monotonic()) * 1000
                if not (ready := self._poller.poll(left)):
                    return []
                if ready[0][1] == select.POLLOUT:
                    del self.unsent[: self.socket.send(self.unsent, socket.MSG_DONTWAIT)]
                elif not (data := self.socket.recv(READ_BYTES)):
                    break
                elif messages := list(self.reader.feed(data, kind)):
                    return messages
        raise Disconnected
