"""Checks a request's tensors against a model's signature."""

from collections.abc import Mapping

import numpy as np

from inference.engine.datatypes import DTYPES, INTEGERS, NAMES, Tensor
from inference.engine.errors import InvalidInput, TooLarge
from registry.shapes import Shape
from registry.specs import Signature, TensorSpec

# OpenVINO takes strings padded to the longest of them.
MAX_PADDED_STRING_BYTES = 1 << 28


def conform(signature: Signature, tensors: Mapping[str, Tensor]) -> list[Tensor]:
    """Returns the inputs in the model's order, types and ranks, or says what is wrong."""
    specs = signature.inputs
    if len(tensors) != len(specs) or any(spec.name not in tensors for spec in specs):
        names = [spec.name for spec in specs]
        faults = [f"Input '{name}' is missing." for name in names if name not in tensors]
        faults += [f"There is no input '{name[:100]}'." for name in tensors if name not in names]
        takes = ", ".join(f"'{spec.name}' {spec.datatype} {spec.shape_text}" for spec in specs)
        raise InvalidInput(f"{' '.join(faults[:8])} The model takes {takes}.")
    return [_with_shape(spec, _with_type(spec, tensors[spec.name])) for spec in specs]


def select_outputs(signature: Signature, names: list[str]) -> list[int]:
    known = [spec.name for spec in signature.outputs]
    for index, name in enumerate(names):
        if name not in known:
            gives = ", ".join(f"'{output}'" for output in known)
            raise InvalidInput(f"There is no output '{name[:100]}'. The model gives {gives}.")
        if name in names[:index]:
            raise InvalidInput(f"Output '{name}' is requested twice.")
    return [known.index(name) for name in names or known]


def _with_type(spec: TensorSpec, tensor: Tensor) -> Tensor:
    dtype = DTYPES[spec.datatype]
    if tensor.dtype == dtype:
        if spec.datatype == "BYTES":
            _check_strings(spec, tensor)
        return tensor
    given = NAMES.get(tensor.dtype, str(tensor.dtype))
    if given not in INTEGERS or spec.datatype not in INTEGERS:
        raise InvalidInput(f"Input '{spec.name}' has datatype {given}; expected {spec.datatype}.")
    limits = np.iinfo(dtype)
    for value in (int(tensor.min(initial=0)), int(tensor.max(initial=0))):
        if not limits.min <= value <= limits.max:
            raise InvalidInput(
                f"Input '{spec.name}' holds {value}, which does not fit the model's "
                f"{spec.datatype}."
            )
    return tensor.astype(dtype)


def _check_strings(spec: TensorSpec, tensor: Tensor) -> None:
    if any(value.endswith(b"\0") for value in tensor.flat):
        raise InvalidInput(
            f"Input '{spec.name}' has a string that ends in a NUL byte, which OpenVINO would drop."
        )
    longest = max(map(len, tensor.flat), default=0)
    if longest * tensor.size > MAX_PADDED_STRING_BYTES:
        raise TooLarge(
            f"Input '{spec.name}' has {tensor.size:,} strings of up to {longest:,} bytes; their "
            f"product may be {MAX_PADDED_STRING_BYTES:,} at most. Send the long ones separately."
        )


def _with_shape(spec: TensorSpec, tensor: Tensor) -> Tensor:
    if spec.shape is None or _fits(spec.shape, tensor.shape):
        return tensor
    if _fits(spec.shape, (1, *tensor.shape)):  # A single item, sent without its batch axis.
        return tensor[np.newaxis]
    raise InvalidInput(
        f"Input '{spec.name}' has shape {list(tensor.shape)}; expected {spec.shape_text}."
    )


def _fits(shape: Shape, sizes: tuple[int, ...]) -> bool:
    if len(shape) != len(sizes):
        return False
    for (low, high), size in zip(shape, sizes, strict=True):
        if size < low or 0 <= high < size:
            return False
    return True
