"""Reads a GGUF file's metadata.

The gguf package makes an array for every string, which takes many seconds on a real vocabulary.
"""

import struct
from pathlib import Path
from typing import IO, Any

from inference.engine.errors import LoadError

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY, _UINT32, _UINT64 = 8, 9, 4, 10


def read_header(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            magic, version, _, count = struct.unpack("<4sIQQ", file.read(24))
            if magic != b"GGUF" or version not in (2, 3):
                raise ValueError
            return {_read(file, _STRING): _read(file, _read(file, _UINT32)) for _ in range(count)}
    except (struct.error, ValueError, KeyError, MemoryError, OverflowError, RecursionError):
        raise LoadError(
            f"'{path.name}' is cut off or damaged, or is not a GGUF file. Download it again."
        ) from None


def _read(file: IO[bytes], kind: int) -> Any:
    if kind == _STRING:
        return file.read(_read(file, _UINT64)).decode()
    if kind == _ARRAY:
        inner, count = _read(file, _UINT32), _read(file, _UINT64)
        return [_read(file, inner) for _ in range(count)]
    layout = f"<{_SCALARS[kind]}"
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]
