"""Reads a ModelInferRequest."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from inference.dataplane.tensors import InferRequest
from inference.engine import quotas
from inference.engine.datatypes import DTYPES, Tensor, strings
from inference.engine.errors import BadRequest, InvalidInput
from inference.protocols.grpc import wire
from inference.protocols.grpc.calls import Message, Received
from inference.protocols.kserve import binary_tensors
from inference.protocols.kserve.classification import PARAMETER, class_count
from inference.protocols.kserve.inputs import check_count, check_input
from inference.protocols.kserve.parameters import read_parameters, unsupported
from registry.contract.shapes import MAX_RANK
from registry.contract.specs import Signature

INLINE_BYTES = 1 << 17  # Decoding this much of typed values or strings takes under a millisecond.
_MAX_NAME = 1000

# For each datatype, its field of typed contents and that field's own type.
_FIELDS: dict[str, tuple[str, type]] = {
    "BOOL": ("bool_contents", np.bool_),
    **dict.fromkeys(("INT8", "INT16", "INT32"), ("int_contents", np.int32)),
    **dict.fromkeys(("UINT8", "UINT16", "UINT32"), ("uint_contents", np.uint32)),
    "INT64": ("int64_contents", np.int64),
    "UINT64": ("uint64_contents", np.uint64),
    "FP32": ("fp32_contents", np.float32),
    "FP64": ("fp64_contents", np.float64),
    "BYTES": ("bytes_contents", np.object_),
}


class ParsedRequest(msgspec.Struct):
    message: Message
    raw: Sequence[wire.Buffer]
    size: int
    parsed_bytes: int  # The size without the raw contents, which are not copied.
    classes: dict[str, int] | None = None  # Set by `decode_request`: outputs wanted as top classes.

    @property
    def slow_to_decode(self) -> bool:
        return self.size > INLINE_BYTES and (
            self.parsed_bytes > INLINE_BYTES
            or any(each.datatype in ("BYTES", "BOOL") for each in self.message.inputs)
        )


async def receive(data: Received) -> ParsedRequest:
    head, views = wire.split_request(data)
    if len(head) <= INLINE_BYTES:
        message, raw = wire.parse_request(head, views)
    else:
        message, raw = await asyncio.to_thread(wire.parse_request, head, views)
    return ParsedRequest(message, raw, len(data), len(head))


def decode_request(request: ParsedRequest, signature: Signature) -> InferRequest:
    message = request.message
    decoded = InferRequest(decode_tensors(request, signature))
    if message.outputs:
        decoded.outputs = _requested(message.outputs)
        request.classes = _classes(message.outputs, signature)
    if message.parameters:
        decoded.timeout, decoded.step = read_parameters(parameter_values(message.parameters))
    return decoded


def parameter_values(parameters: Message) -> dict[str, Any]:
    """A map of InferParameter, as Python's values."""
    return {
        name: getattr(parameter, kind)
        for name, parameter in parameters.items()
        if (kind := parameter.WhichOneof("parameter_choice"))
    }


def decode_tensors(request: ParsedRequest, signature: Signature) -> dict[str, Tensor]:
    inputs, raw = request.message.inputs, request.raw
    tensors: dict[str, Tensor] = {}
    for index, given in enumerate(inputs):
        name, datatype, shape = given.name, given.datatype, given.shape[: MAX_RANK + 1]
        if len(name) > _MAX_NAME or len(datatype) > _MAX_NAME:
            raise BadRequest(f"An input's name or datatype is longer than {_MAX_NAME} characters.")
        if len(shape) > MAX_RANK or (shape and min(shape) < 0):
            raise BadRequest(
                f"Input '{name}' has shape {shape}; expected at most {MAX_RANK} sizes, none of "
                "them negative."
            )
        check_input(name, datatype, shape, tensors, signature)
        if given.parameters and "shared_memory_region" in given.parameters:
            raise unsupported("shared_memory_region")
        if not raw:
            tensors[name] = _typed(name, datatype, shape, given.contents)
        elif given.HasField("contents") and given.contents.ListFields():
            raise InvalidInput(
                f"Input '{name}' has contents, and the request has raw_input_contents. Use one or "
                "the other for all inputs."
            )
        elif len(raw) == len(inputs):
            tensors[name] = binary_tensors.decode(name, datatype, shape, memoryview(raw[index]))
    if raw and len(raw) != len(inputs):
        raise InvalidInput(
            f"The request has {len(inputs)} inputs and {len(raw)} raw_input_contents. Give one for "
            "each input, in their order."
        )
    return tensors


def _typed(name: str, datatype: str, shape: list[int], contents: Message) -> Tensor:
    if datatype not in _FIELDS:
        raise InvalidInput(f"Input '{name}' is {datatype}, which only raw_input_contents can hold.")
    field, wide = _FIELDS[datatype]
    if stray := [each.name for each, _ in contents.ListFields() if each.name != field]:
        raise InvalidInput(f"Input '{name}' is {datatype}, which goes in {field}, not {stray[0]}.")
    values = getattr(contents, field)
    check_count(name, shape, len(values))
    quotas.count(len(values) * DTYPES[datatype].itemsize)
    if datatype == "BYTES":
        return strings(list(values)).reshape(shape)
    given: Tensor = np.asarray(values, wide)
    tensor = given.astype(DTYPES[datatype], copy=False)
    if tensor.dtype != given.dtype and (invalid := given[tensor != given]).size:
        raise InvalidInput(
            f"Input '{name}' holds {invalid[0]}, which is not a valid {datatype} value."
        )
    return tensor.reshape(shape)


def _requested(outputs: Sequence[Message]) -> dict[str, None]:
    requested: dict[str, None] = {}
    for output in outputs:
        if output.name in requested:
            raise InvalidInput(f"Output '{output.name[:100]}' is requested twice.")
        if "shared_memory_region" in output.parameters:
            raise unsupported("shared_memory_region")
        requested[output.name] = None
    return requested


def _classes(outputs: Sequence[Message], signature: Signature) -> dict[str, int]:
    return {
        output.name: class_count(
            output.name, parameter_values(output.parameters).get(PARAMETER), signature
        )
        for output in outputs
        if PARAMETER in output.parameters
    }
