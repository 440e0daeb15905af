"""Reads a request's long, flat arrays without making a Python object of each number.

The arrays are cut out of the JSON, and the general parser reads the rest. An array with anything
unusual in it is left to the general parser too, so that results and errors are the same.
"""

import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import DTYPES, INTEGERS, Tensor
from inference.engine.errors import TooLarge
from registry.contract.limits import TENSOR_ELEMENTS

if sys.version_info < (3, 14):  # simdjson has no wheels for later versions.
    import simdjson

MIN_BYTES = 2000  # Below this size, the general parser is as quick.
_MAX_ARRAYS = 64
# The parser takes many times a text's size in memory, and holds the GIL while it works.
_PIECE_BYTES = 1 << 17
# The quote after `data` is not escaped, and a colon follows, so this is never inside a string.
_DATA = re.compile(rb'"data"\s{0,8}:\s{0,8}\[')
_MARK = secrets.token_hex(8)  # A placeholder that no client can guess.
_INTEGERS = {name: np.iinfo(DTYPES[name]) for name in INTEGERS}
_FLOATS = ("FP16", "FP32", "FP64")


def cut_out(body: bytes, length: int) -> tuple[bytes, dict[str, slice]]:
    """Returns the first `length` bytes with a placeholder for each array, and the arrays' spans."""
    view, position = memoryview(body), 0
    parts: list[bytes | memoryview] = []
    arrays: dict[str, slice] = {}
    while sys.version_info < (3, 14) and len(arrays) < _MAX_ARRAYS:
        if not (found := _DATA.search(body, position, length)):
            break
        start = found.end() - 1
        end = body.find(b"]", start, length) + 1
        if not end or any(body.find(inner, start + 1, end) >= 0 for inner in (b"[", b'"')):
            break
        arrays[mark := f"{_MARK}{len(arrays)}"] = slice(start + 1, end - 1)
        parts += view[position:start], f'"{mark}"'.encode()
        position = end
    return b"".join([*parts, view[position:length]]) if arrays else b"", arrays


def read(body: bytes, span: slice, datatype: str) -> Tensor | None:
    """A flat tensor, if all values are plain numbers that fit."""
    if datatype not in _FLOATS and datatype not in _INTEGERS:
        return None
    parser, parts, count = simdjson.Parser(), [], 0
    with suppress(TypeError, ValueError, RuntimeError, FloatingPointError):
        for text in _pieces(body, span):
            # Not `as_list`, which writes past its memory from 2**24 values on.
            buffer = parser.parse(text).as_buffer(of_type="d" if datatype in _FLOATS else "i")  # type: ignore[union-attr]
            parts.append(_narrowed(buffer, datatype))
            quotas.count(parts[-1].nbytes)
            if (count := count + parts[-1].size) > TENSOR_ELEMENTS.value:
                raise TooLarge(f"An input has more elements than the limit of {TENSOR_ELEMENTS}.")
        return np.concatenate(parts) if len(parts) > 1 else parts[0]
    return None


def _pieces(body: bytes, span: slice) -> Iterator[bytes]:
    view, start = memoryview(body), span.start
    while start <= span.stop:
        comma = body.find(b",", start + _PIECE_BYTES, span.stop)
        end = span.stop if comma < 0 else comma
        yield b"".join((b"[", view[start:end], b"]"))
        start = end + 1


def _narrowed(buffer: bytes, datatype: str) -> Tensor:
    bounds = _INTEGERS.get(datatype)
    values = np.frombuffer(buffer, np.int64 if bounds else np.float64)
    # An empty piece means an empty array, or a stray comma.
    if not values.size or (bounds and not bounds.min <= values.min() <= values.max() <= bounds.max):
        raise ValueError
    with np.errstate(over="raise", under="ignore"):
        return values.astype(DTYPES[datatype])
