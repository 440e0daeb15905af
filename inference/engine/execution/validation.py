"""Checks a request's tensors against a model's signature."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import TypeVar

import numpy as np

from inference.engine import quotas
from inference.engine.datatypes import DTYPES, INTEGERS, NAMES, Tensor
from inference.engine.errors import InvalidInput, TooLarge
from inference.engine.execution.steps import SPECIAL_INPUTS
from registry.contract.shapes import Dimension, Shape
from registry.contract.specs import Signature, TensorSpec

T = TypeVar("T")

# OpenVINO takes strings padded to the longest of them.
MAX_PADDED_STRING_BYTES = 1 << 28


def conform(
    signature: Signature, tensors: Mapping[str, Tensor], *, any_bytes: bool = False
) -> list[Tensor]:
    """Validates a request's tensors, and returns them in the model's order, types and ranks.

    `any_bytes` lifts OpenVINO's limits on strings, for inputs that are not passed to OpenVINO.
    """
    specs, inputs = signature.inputs, []
    if signature.input_aliases or signature.optional_inputs:
        tensors = _as_listed(signature, tensors)
    for spec in specs:
        tensor = tensors.get(spec.name)
        if tensor is None or len(tensors) != len(specs):
            raise wrong_names(specs, tensors)
        if tensor.dtype != DTYPES[spec.datatype]:
            tensor = _converted(spec, tensor)
        elif spec.datatype == "BYTES" and not any_bytes:
            _check_strings(spec, tensor)
        if spec.shape is not None and not _fits(spec.shape, tensor.shape):
            tensor = _with_batch_axis(spec, spec.shape, tensor)
        inputs.append(tensor)
    if tensors and not specs:
        raise wrong_names(specs, tensors)
    return inputs


def resolve_aliases(signature: Signature, inputs: Mapping[str, T]) -> dict[str, T]:
    """Replaces each alias with the name that the signature lists."""
    renamed: dict[str, T] = {}
    for name, value in inputs.items():
        if (usual := signature.input_aliases.get(name, name)) in renamed:
            raise InvalidInput(f"Input '{usual}' is given twice, under two of its names.")
        renamed[usual] = value
    return renamed


def with_hidden_axes(spec: TensorSpec, tensor: Tensor) -> Tensor:
    """Adds the axes that nested lists cannot express, because they lie under an empty list."""
    if spec.shape is None or tensor.shape[-1:] != (0,):
        return tensor
    return tensor.reshape(*tensor.shape, *(size.low for size in spec.shape[tensor.ndim :]))


def select_outputs(signature: Signature, names: Collection[str]) -> dict[str, int]:
    """Each output's position, by the name that was asked for. No names means all outputs."""
    known = {spec.name: position for position, spec in enumerate(signature.outputs)}
    if not names:
        return known
    chosen = {}
    for name in names:
        if (position := known.get(signature.output_aliases.get(name, name))) is None:
            gives = ", ".join(f"'{output}'" for output in known)
            raise InvalidInput(f"There is no output '{name[:100]}'. The model gives {gives}.")
        chosen[name] = position
    return chosen


def not_stateful(what: str) -> InvalidInput:
    return InvalidInput(
        f"{what} belongs to a sequence, but this model keeps none. Leave it out, or switch on the "
        "model's setting stateful."
    )


def wrong_names(specs: tuple[TensorSpec, ...], tensors: Collection[str]) -> InvalidInput:
    names = [spec.name for spec in specs]
    if special := [name for name in SPECIAL_INPUTS if name in tensors and name not in names]:
        return not_stateful(f"Input '{special[0]}'")
    faults = [f"Input '{name}' is missing." for name in names if name not in tensors]
    faults += [f"There is no input '{name[:100]}'." for name in tensors if name not in names]
    takes = ", ".join(f"'{spec.name}' {spec.datatype} {spec.shape_text}" for spec in specs)
    return InvalidInput(f"{' '.join(faults[:8])} The model takes {takes or 'no input'}.")


def _as_listed(signature: Signature, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    listed = resolve_aliases(signature, tensors)
    for spec in signature.optional_inputs:
        if (tensor := listed.pop(spec.name, None)) is not None and tensor.size:
            raise InvalidInput(
                f"Input '{spec.name}' has shape {list(tensor.shape)}; expected {spec.shape_text}. "
                "The model's file declares it as empty."
            )
    return listed


def _converted(spec: TensorSpec, tensor: Tensor) -> Tensor:
    """Another integer type is as good as the model's own, if every value fits."""
    dtype = DTYPES[spec.datatype]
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
    quotas.count(tensor.size * dtype.itemsize)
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


def _with_batch_axis(spec: TensorSpec, shape: Shape, tensor: Tensor) -> Tensor:
    """A single item may be sent without its batch axis."""
    if _fits(shape, (1, *tensor.shape)):
        return tensor[np.newaxis]
    raise InvalidInput(
        f"Input '{spec.name}' has shape {list(tensor.shape)}; expected {spec.shape_text}."
    )


@lru_cache(maxsize=4096)
def _fits(shape: Shape, sizes: tuple[int, ...]) -> bool:
    return len(shape) == len(sizes) and all(map(Dimension.allows, shape, sizes))
