"""A child's view of those that it serves: its parent alone, or each replica that shares it."""

import itertools
import select
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

from inference.process import cores, frames
from inference.process.channel import READ_BYTES, Channel, Disconnected
from inference.process.parent import accept
from inference.process.sharing.broker import SHARED_FLAG


def is_shared() -> bool:
    return SHARED_FLAG in sys.argv


class Clients:
    """Each client first says what to load, and waits for the answer. All say the same, so only the
    first such message counts. A client is known by a number that is never used again."""

    def __init__(self, parent: Channel) -> None:
        self._broker = parent if is_shared() else None
        self._numbers = itertools.count()
        self._channels = {} if self._broker else {next(self._numbers): parent}
        self._answered: set[int] = set()
        self._answer: object = None
        if self._broker:
            cores.follow_quota()

    def __contains__(self, client: int) -> bool:
        return client in self._channels

    def what_to_load(self, kind: Any) -> Any:
        while True:
            for client, message in self._poll(kind, kind, None):
                if message is not None:
                    self._first = client
                    return message

    def answer(self, started: object) -> None:
        """For the first client, and for all that come later."""
        self._answer = started
        self._greet(self._first)

    def refuse(self, failure: object) -> NoReturn:
        """The process stays, so that every client learns the reason. They end it by leaving."""
        self.answer(failure)
        while True:
            self.receive(Any)

    def receive(self, kind: Any, timeout: float | None = None) -> list[tuple[int, Any]]:
        """Messages with their clients, or none after `timeout`. None says that a client left."""
        deadline = time.monotonic() + (timeout or 0)
        while True:
            left = None if timeout is None else max(0, deadline - time.monotonic())
            received = []
            for client, message in self._poll(kind, Any, left):
                if client in self._answered or message is None:
                    received.append((client, message))
                else:
                    self._greet(client)
            if received or left == 0:
                return received

    def send(self, client: int, message: object) -> None:
        """Never blocks, so a frozen replica stops no other. `receive` writes what does not fit."""
        if channel := self._channels.get(client):
            channel.unsent += frames.encode(message)
            _flush(channel)

    def send_whole(self, client: int, message: object) -> None:
        """For a child that may not call `receive` for long."""
        if channel := self._channels.get(client):
            channel.unsent += frames.encode(message)
            with suppress(ConnectionError):
                channel.socket.sendall(channel.unsent)
            channel.unsent.clear()

    def _greet(self, client: int) -> None:
        self._answered.add(client)
        self.send(client, self._answer)

    def _poll(self, kind: Any, first_kind: Any, timeout: float | None) -> Iterator[tuple[int, Any]]:
        """Yields as it reads, so the clients that its caller does not get to stay unread."""
        poller = select.poll()
        clients = {channel.socket.fileno(): client for client, channel in self._channels.items()}
        for channel in [*self._channels.values(), *filter(None, [self._broker])]:
            poller.register(channel.socket, select.POLLIN | select.POLLOUT * bool(channel.unsent))
        for descriptor, events in poller.poll(None if timeout is None else timeout * 1000):
            if (client := clients.get(descriptor)) is None:
                assert self._broker
                self._channels[next(self._numbers)] = accept(self._broker)[0]
            elif events == select.POLLOUT:
                _flush(self._channels[client])
            elif data := _read(channel := self._channels[client]):
                expected = kind if client in self._answered else first_kind
                yield from [(client, message) for message in channel.reader.feed(data, expected)]
            elif self._broker:
                self._channels.pop(client).socket.close()
                self._answered.discard(client)
                yield client, None
            else:
                raise Disconnected


def _read(channel: Channel) -> bytes:
    try:
        return channel.socket.recv(READ_BYTES)
    except ConnectionError:
        return b""


def _flush(channel: Channel) -> None:
    with suppress(BlockingIOError, ConnectionError):
        del channel.unsent[: channel.socket.send(channel.unsent, socket.MSG_DONTWAIT)]
