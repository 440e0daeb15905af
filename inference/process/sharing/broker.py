"""Starts a child for the first replica that asks for it, and ends it when the last has left.

A replica opens one connection for each child, sends `Join` and gets `Joined`. After that it sends
single bytes: `CONNECT` with descriptors for the child, or `KILL`. The broker's last message is the
child's exit code.
"""

import os
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from inference.process.channel import Channel, Disconnected
from inference.process.children import CONNECT, Child, ChildEnded
from inference.process.claims import claim

SHARED_FLAG = "--shared"
KILL = b"k"


class Join(msgspec.Struct):
    key: str  # Replicas that give the same key get the same child.
    module: str
    claim: str = ""  # A name that no other server of this machine may hold meanwhile.


class Joined(msgspec.Struct):
    pid: int = 0
    errno: int = 0


@dataclass
class _Entry:
    child: Child
    replicas: set[Channel] = field(default_factory=set)


class Broker:
    def __init__(self, address: Path) -> None:
        """Only this user may have access to the address's folder."""
        self._listener = socket.create_server(os.fspath(address), family=socket.AF_UNIX)
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, name="vinoteca-broker", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            for entry in self._entries.values():
                entry.child.close()

    def _accept(self) -> None:
        while True:
            replica = Channel(self._listener.accept()[0])
            threading.Thread(target=self._serve, args=[replica], daemon=True).start()

    def _serve(self, replica: Channel) -> None:
        with replica.socket, suppress(Disconnected, ConnectionError):
            (join,) = replica.receive(Join)
            try:
                entry = self._join(replica, join)
            except OSError as error:
                replica.send(Joined(errno=error.errno or -1))
                return
            try:
                _relay(replica.socket, entry.child)
            finally:
                self._leave(replica, join.key, entry)

    def _join(self, replica: Channel, join: Join) -> _Entry:
        with self._lock:
            if not (entry := self._entries.get(join.key)):
                held = claim(join.claim) if join.claim else None
                entry = _Entry(Child(join.module, arguments=[SHARED_FLAG], claim=held))
                self._entries[join.key] = new = entry
                entry.child.watch(lambda ended: self._report(join.key, new, ended))
            entry.replicas.add(replica)
            replica.send(Joined(entry.child.pid))
        return entry

    def _leave(self, replica: Channel, key: str, entry: _Entry) -> None:
        with self._lock:
            entry.replicas.remove(replica)
            if entry.replicas:
                return
            self._forget(key, entry)
        entry.child.close()

    def _report(self, key: str, entry: _Entry, ended: ChildEnded) -> None:
        with self._lock:
            self._forget(key, entry)
            for replica in entry.replicas:
                replica.send(ended.code)

    def _forget(self, key: str, entry: _Entry) -> None:
        if self._entries.get(key) is entry:
            del self._entries[key]


def _relay(replica: socket.socket, child: Child) -> None:
    while True:
        command, descriptors, _, _ = socket.recv_fds(replica, 1, 2)
        if command == CONNECT:
            child.hand_over(descriptors)
        elif command == KILL:
            child.kill()
        else:
            return
        for descriptor in descriptors:
            os.close(descriptor)
