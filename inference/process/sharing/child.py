"""A replica's hold on a child that the broker runs."""

import hashlib
import os
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path

from inference.process import frames
from inference.process.channel import Channel, Disconnected
from inference.process.children import BaseChild, Child
from inference.process.claims import claim
from inference.process.sharing.broker import KILL, Join, Joined


def start_child(module: str, model: object, broker: Path | None, claim_name: str = "") -> BaseChild:
    """With a broker, the replicas that give an equal `model` share the child, so `module` must
    serve `Clients`. Raises `OSError` with EADDRINUSE if another server holds `claim_name`."""
    if broker:
        return SharedChild(module, model, broker, claim_name)
    return Child(module, claim=claim(claim_name) if claim_name else None)


class SharedChild(BaseChild):
    """`kill` ends the child for all replicas. `leave` and `close` end it only for this one."""

    def __init__(self, module: str, model: object, broker: Path, claim_name: str = "") -> None:
        self._control = socket.socket(socket.AF_UNIX)
        self._broker, self._waiting = Channel(self._control), threading.Lock()
        self._code: int | None = None
        key = hashlib.sha256(frames.encode((module, model))).hexdigest()
        try:
            self._control.connect(os.fspath(broker))
            self._broker.send(Join(key, module, claim_name))
            joined, *rest = self._broker.receive(Joined | int)
            if joined.errno:
                raise OSError(joined.errno, os.strerror(joined.errno))
        except (OSError, Disconnected):
            self._control.close()
            raise
        self.pid, self._code = joined.pid, next(iter(rest), None)
        super().__init__(self.connect())

    def kill(self) -> None:
        with suppress(OSError):
            self._control.send(KILL)

    def leave(self) -> None:
        for each in (self._control, self._channel.socket):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _wait(self) -> int:
        with self._waiting:
            if self._code is None:
                try:
                    self._code = self._broker.receive(int)[0]
                except Disconnected:
                    self._code = -signal.SIGKILL
            return self._code

    def _release(self) -> None:
        self._control.close()
