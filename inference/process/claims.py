"""Locks, by name, across this machine's processes. Linux releases a dead process's locks."""

import hashlib
import socket
import sys
from weakref import WeakValueDictionary

_held: WeakValueDictionary[str, "Claim"] = WeakValueDictionary()


class Claim:
    """Holds the name until this object is freed."""

    def __init__(self, name: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        if sys.platform == "linux":  # Only Linux has abstract sockets. Elsewhere nothing is locked.
            self._socket.bind(f"\0vinoteca-{hashlib.sha256(name.encode()).hexdigest()}")

    def __del__(self) -> None:
        self._socket.close()


def claim(name: str) -> Claim:
    """Raises `OSError` if another process holds the name."""
    held = _held[name] = _held.get(name) or Claim(name)
    return held
