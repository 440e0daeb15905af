"""Tensors as bytes: little-endian, row-major and unpadded, with a length before each string."""

import math
import struct

import numpy as np

from inference.engine.datatypes import DTYPES, Tensor, strings
from inference.engine.errors import InvalidInput

_LENGTH = struct.Struct("<I")


def decode(name: str, datatype: str, shape: list[int], content: memoryview) -> Tensor:
    """Numeric tensors are views of `content`, not copies."""
    count = math.prod(shape)
    if datatype == "BYTES":
        return _strings(name, count, content).reshape(shape)
    dtype = DTYPES[datatype]
    if len(content) != count * dtype.itemsize:
        raise InvalidInput(
            f"Input '{name}' has {len(content)} bytes, but {datatype} of shape {shape} needs "
            f"{count * dtype.itemsize}."
        )
    if datatype == "BOOL":  # Kernels may count on true being exactly 1.
        return np.frombuffer(content, np.uint8).astype(bool).reshape(shape)
    return np.frombuffer(content, dtype).reshape(shape)


def encode(tensor: Tensor) -> bytes | memoryview:
    if tensor.dtype.hasobject:
        return b"".join(_LENGTH.pack(len(value)) + value for value in tensor.flat)
    return tensor.ravel().view(np.uint8).data


def _strings(name: str, count: int, content: memoryview) -> Tensor:
    values: list[bytes] = []
    end = 0
    while len(values) < count and end + _LENGTH.size <= len(content):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(content, end)[0]
        values.append(bytes(content[start:end]))
    if len(values) != count or end != len(content):
        raise InvalidInput(
            f"The {len(content)} bytes of input '{name}' are not {count} strings, each a 4-byte "
            "little-endian length followed by that many bytes."
        )
    return strings(values)
