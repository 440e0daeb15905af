"""Reads fields of a protobuf message from a file, and skips the rest.

The protobuf library would read a model's gigabytes of weights in order to tell its inputs' names.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

_VARINT, _LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MAX_TEXT_BYTES = 1 << 16


class Message(NamedTuple):
    """A range of an open file. Its methods take a field's number, and raise `ValueError` if the
    file is damaged."""

    descriptor: int
    start: int = 0
    end: int = 0

    def each(self, field: int) -> Iterator["Message"]:
        return (value for n, value in self._walk() if n == field and isinstance(value, Message))

    def first(self, field: int) -> "Message":
        """An absent message is an empty one."""
        return next(self.each(field), Message(self.descriptor))

    def has(self, field: int) -> bool:
        return any(number == field for number, _ in self._walk())

    def number(self, field: int, default: int = 0) -> int:
        found = (value for n, value in self._walk() if n == field and isinstance(value, int))
        return next(found, default)

    def text(self, field: int) -> str:
        return self.first(field).as_text()

    def as_text(self) -> str:
        return self.as_bytes(_MAX_TEXT_BYTES).decode(errors="replace")

    def as_bytes(self, most: int = 1 << 26) -> bytes:
        return os.pread(self.descriptor, min(self.end - self.start, most), self.start)

    def _walk(self) -> Iterator[tuple[int, "int | Message"]]:
        place = self.start
        while place < self.end:
            head = os.pread(self.descriptor, 20, place)  # Room for a key and a length.
            key, used = _varint(head, 0)
            if (kind := key & 7) in _FIXED_SIZES:
                size = _FIXED_SIZES[kind]
            elif kind in (_VARINT, _LENGTH):
                size, used = _varint(head, used)
            else:
                raise ValueError("This is not protobuf.")
            place += used
            if kind == _VARINT:
                yield key >> 3, size
                continue
            if place + size > self.end:
                raise ValueError("The file is cut off.")
            yield key >> 3, Message(self.descriptor, place, place + size)
            place += size


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The value, read as unsigned, and where it ends."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, start + index + 1
    raise ValueError("The file is cut off.")
