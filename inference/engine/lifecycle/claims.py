"""Names that only one process on this machine holds at a time. Linux frees them when it dies."""

import hashlib
import socket
import sys
from weakref import WeakValueDictionary

_held: WeakValueDictionary[str, "Claim"] = WeakValueDictionary()


class Claim:
    """It lasts for as long as anything refers to it."""

    def __init__(self, name: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        if sys.platform == "linux":  # Other systems have no such names, and go unguarded.
            self._socket.bind(f"\0vinoteca-{hashlib.sha256(name.encode()).hexdigest()}")

    def __del__(self) -> None:
        self._socket.close()


def claim(name: str) -> Claim:
    """Raises `OSError` if another process holds the name."""
    held = _held[name] = _held.get(name) or Claim(name)
    return held
