"""Responses that later requests may continue. They live in the model's process, so that every
replica which shares the process finds them."""

import time
from typing import NamedTuple

from inference.engine.text.types import STORED_BYTES, STORED_SECONDS


class _Entry(NamedTuple):
    content: bytes
    expires: float


class ResponseStore:
    """The oldest entries make room for new ones."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._size = 0

    def put(self, key: str, content: bytes) -> None:
        """Empty content deletes the entry."""
        self._remove(key)
        if content:
            self._entries[key] = _Entry(content, time.monotonic() + STORED_SECONDS)
            self._size += len(content)
        self.trim()

    def get(self, key: str) -> bytes:
        self.trim()
        return entry.content if (entry := self._entries.get(key)) else b""

    def trim(self) -> None:
        while self._entries:
            key, oldest = next(iter(self._entries.items()))
            if self._size <= STORED_BYTES and oldest.expires > time.monotonic():
                return
            self._remove(key)

    def _remove(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._size -= len(entry.content)
