"""Reads the header of a GGUF file, whether the file is on disk or still on the hub.

The gguf package's reader makes an array for every string, and takes seconds on a real vocabulary.
"""

import math
import re
import struct
from typing import IO, Any, NamedTuple

from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from registry.errors import Rejected

_SCALARS = {
    kind: struct.Struct(f"<{letter}")
    for kind, letter in zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True)
}
_STRING, _ARRAY, _UINT32, _UINT64 = 8, 9, 4, 10
_TYPE_NAMES = {kind.value: kind.name for kind in GGMLQuantizationType}
# No real header exceeds these limits. They keep a damaged length from taking all the memory.
_MAX_STRING_BYTES, _MAX_ITEMS = 1 << 26, 1 << 22


class Header(NamedTuple):
    metadata: dict[str, Any]
    tensor_types: dict[str, str]  # By each tensor's name.
    file_size: int  # The smallest size at which the file holds all its tensors.


def read(file: IO[bytes], name: str) -> Header:
    try:
        magic, version, tensor_count, count = struct.unpack("<4sIQQ", file.read(24))
        if magic != b"GGUF" or version not in (2, 3):
            raise ValueError
        metadata = {_read(file, _STRING): _read(file, _read(file, _UINT32)) for _ in range(count)}
        tensors = [_tensor(file) for _ in range(tensor_count)]
        size = max((end for _, _, end in tensors), default=0)
        start = file.tell() + -file.tell() % metadata.get("general.alignment", 32)
    except (struct.error, ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        raise damaged(name) from None
    return Header(metadata, {tensor: kind for tensor, kind, _ in tensors}, size and start + size)


def damaged(name: str) -> Rejected:
    return Rejected(f"'{name}' is cut off or damaged, or is not a GGUF file. Download it again.")


def part_names(first: str) -> list[str]:
    """All the files of a model that may have been split."""
    if not (match := re.fullmatch(r"(.+)-00001(-of-(\d{5})\.gguf)", first)):
        return [first]
    later = range(2, int(match[3]) + 1)
    return [first, *(f"{match[1]}-{number:05}{match[2]}" for number in later)]


def _tensor(file: IO[bytes]) -> tuple[str, str, int]:
    """Returns the tensor's name, its type, and the offset at which its data ends."""
    name = _read(file, _STRING)
    values = math.prod(_read(file, _UINT64) for _ in range(_length(file, _UINT32, 8)))
    kind = _read(file, _UINT32)
    # The type may be newer than the table.
    block_values, block_bytes = GGML_QUANT_SIZES.get(kind, (1, 0))
    end = _read(file, _UINT64) + values // block_values * block_bytes
    return name, _TYPE_NAMES.get(kind, f"number {kind}"), end


def _read(file: IO[bytes], kind: int) -> Any:
    if kind == _STRING:
        return file.read(_length(file, _UINT64, _MAX_STRING_BYTES)).decode()
    if kind == _ARRAY:
        inner = _read(file, _UINT32)
        return [_read(file, inner) for _ in range(_length(file, _UINT64, _MAX_ITEMS))]
    return _SCALARS[kind].unpack(file.read(_SCALARS[kind].size))[0]


def _length(file: IO[bytes], kind: int, limit: int) -> int:
    length: int = _read(file, kind)
    if length > limit:
        raise ValueError
    return length
