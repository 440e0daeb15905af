"""Tensors as JSON arrays. Nothing is rounded, wrapped or coerced silently."""

import json
import math
import struct
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import DTYPES, FLOATS, INTEGERS, Tensor, strings
from inference.engine.errors import BadRequest, InvalidInput
from inference.protocols import json_limits
from inference.protocols.kserve.inputs import check_count

Convert = Callable[[list[Any]], Tensor]
_DOES_NOT_FIT = (struct.error, OverflowError)


def decode(name: str, datatype: str, shape: list[int], data: Any) -> Tensor:
    if type(data) is np.ndarray:  # From `long_arrays`.
        check_count(name, shape, data.size)
        return data.reshape(shape)
    values = data if type(data) is list else [data]
    kinds = set(map(type, values))
    if list in kinds:
        values = flatten(name, shape, values)
        kinds = set(map(type, values))
    check_count(name, shape, len(values))
    quotas.count(len(values) * DTYPES[datatype].itemsize)
    accepted, convert = _READERS[datatype]
    if kinds <= accepted:
        try:
            return convert(values).reshape(shape)
        except _DOES_NOT_FIT:
            pass
    invalid = _first_invalid(values, accepted, convert)
    shown = "an object" if isinstance(invalid, dict) else json.dumps(invalid)[:60]
    raise InvalidInput(f"Input '{name}' holds {shown}, which is not a valid {datatype} value.")


def encode(name: str, datatype: str, tensor: Tensor) -> list[Any] | msgspec.Raw:
    json_limits.check_output(name, tensor)
    if datatype == "BYTES":
        try:
            return [value.decode() for value in tensor.flat]
        except UnicodeDecodeError:
            raise BadRequest(
                f"Output '{name}' holds bytes that are not UTF-8, which JSON cannot carry. Ask "
                "for it with the parameter binary_data."
            ) from None
    # Python floats hold every narrower float exactly, so any client reads back the same bits.
    values: list[Any] = tensor.ravel().tolist()
    if datatype in FLOATS and not math.isfinite(sum(values)):
        return msgspec.Raw(json.dumps(values))  # msgspec would write null for NaN and Infinity.
    return values


def flatten(name: str, shape: list[int], data: list[Any]) -> list[Any]:
    """Nesting must follow the shape: [[1,2],[3,4],[5,6]] is not a 2 by 3 tensor."""
    level: list[Any] = [data]
    for axis, size in enumerate(shape):
        if not all(type(row) is list for row in level):
            break
        # Rows may themselves be flat, as when each image of a batch is one list.
        if {len(row) for row in level} - {size}:
            if axis and {len(row) for row in level} == {math.prod(shape[axis:])}:
                return list(chain.from_iterable(level))
            break
        level = list(chain.from_iterable(level))
    else:
        if not any(type(value) is list for value in level):
            return level
    raise InvalidInput(f"The nested data of input '{name}' does not have its shape, {shape}.")


def _packed(dtype: np.dtype, values: list[Any]) -> Tensor:
    # struct checks each value's range, and is quicker than NumPy at reading a list.
    return np.frombuffer(_packer(dtype, len(values)).pack(*values), dtype)


@lru_cache(maxsize=256)
def _packer(dtype: np.dtype, count: int) -> struct.Struct:
    code = dtype.char if dtype.itemsize < 8 or dtype.kind == "f" else "qQ"[dtype.kind == "u"]
    return struct.Struct(f"={count}{code}")


def _integers(dtype: np.dtype, values: list[Any]) -> Tensor:
    try:
        return _packed(dtype, values)
    except struct.error:
        # JavaScript and pandas write 3 as 3.0. Past 2**53, a float may not be the number meant.
        exact = [
            int(v) if type(v) is float and abs(v) <= 2**53 and v == int(v) else v for v in values
        ]
        return _packed(dtype, exact)


def _booleans(values: list[Any]) -> Tensor:
    if not set(values) <= {0, 1}:
        raise OverflowError
    return np.array(values, bool)


def _bfloat16(values: list[Any]) -> Tensor:
    wide = _packed(DTYPES["FP32"], values)
    with np.errstate(over="ignore"):
        narrow = wide.astype(DTYPES["BF16"])
    if (np.isinf(narrow) != np.isinf(wide)).any():
        raise OverflowError
    return narrow


def _first_invalid(values: list[Any], accepted: set[type], convert: Convert) -> Any:
    while len(values) > 1:
        half = values[: len(values) // 2]
        try:
            fits = set(map(type, half)) <= accepted and convert(half).size
        except _DOES_NOT_FIT:
            fits = False
        values = values[len(half) :] if fits else half
    return values[0]


# For each datatype: the JSON types that it takes, and what makes a flat tensor of them.
_READERS: dict[str, tuple[set[type], Convert]] = {
    **{name: ({int, float}, partial(_integers, DTYPES[name])) for name in INTEGERS},
    **{name: ({int, float}, partial(_packed, DTYPES[name])) for name in FLOATS},
    "BF16": ({int, float}, _bfloat16),
    "BOOL": ({bool, int}, _booleans),
    "BYTES": ({str}, lambda values: strings([value.encode() for value in values])),
}
