"""Tensors as JSON arrays. Nothing is rounded, wrapped or coerced silently."""

import json
import math
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from inference.engine.datatypes import DTYPES, FLOATS, Tensor, strings
from inference.engine.errors import BadRequest, InvalidInput

_NUMBERS = frozenset({int, float})
_ACCEPTED: dict[str, frozenset[type]] = {"BYTES": frozenset({str}), "BOOL": frozenset({bool, int})}


def decode(name: str, datatype: str, shape: list[int], data: Any) -> Tensor:
    values = data if type(data) is list else [data]
    kinds = set(map(type, values))
    if list in kinds:
        values = _flatten(name, shape, values)
        kinds = set(map(type, values))
    if len(values) != math.prod(shape):
        raise InvalidInput(
            f"Input '{name}' has {len(values)} values, but its shape {shape} needs "
            f"{math.prod(shape)}."
        )
    accepted = _ACCEPTED.get(datatype, _NUMBERS)
    if not kinds <= accepted:
        raise _misfit(name, datatype, next(v for v in values if type(v) not in accepted))

    if datatype in FLOATS:
        tensor = _floats(name, datatype, values)
    elif datatype == "BYTES":
        tensor = strings([value.encode() for value in values])
    else:
        tensor = _integers(name, datatype, values, has_floats=float in kinds)
    return tensor.reshape(shape)


def encode(name: str, datatype: str, tensor: Tensor) -> list[Any] | msgspec.Raw:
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


def _flatten(name: str, shape: list[int], data: list[Any]) -> list[Any]:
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


def _floats(name: str, datatype: str, values: list[Any]) -> Tensor:
    try:
        wide = np.array(values, np.float64)
    except OverflowError:
        raise _misfit(name, datatype, max(values, key=abs)) from None
    with np.errstate(over="ignore"):
        tensor = wide.astype(DTYPES[datatype])
    infinite = np.isinf(tensor)
    if infinite.any() and (overflowed := wide[infinite & np.isfinite(wide)]).size:
        raise _misfit(name, datatype, overflowed[0].item())
    return tensor


def _integers(name: str, datatype: str, values: list[Any], *, has_floats: bool) -> Tensor:
    if has_floats:  # JavaScript and pandas write 3 as 3.0.
        for value in values:
            if type(value) is float and not (value.is_integer() and abs(value) <= 2**53):
                raise _misfit(name, datatype, value)
        values = list(map(int, values))
    dtype = DTYPES[datatype]
    low, high = (0, 1) if datatype == "BOOL" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for value in (min(values, default=0), max(values, default=0)):
        if not low <= value <= high:
            raise _misfit(name, datatype, value)
    return np.array(values, dtype)


def _misfit(name: str, datatype: str, value: object) -> InvalidInput:
    shown = "an object" if isinstance(value, dict) else json.dumps(value)[:60]
    return InvalidInput(f"Input '{name}' holds {shown}, which is not a valid {datatype} value.")
