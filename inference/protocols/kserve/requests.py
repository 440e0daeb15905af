"""Reads the body of an inference request."""

import math
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from inference.dataplane.tensors import InferRequest
from inference.engine.datatypes import DTYPES, Tensor
from inference.engine.errors import BadRequest, InvalidInput
from inference.protocols import json_limits
from inference.protocols.http_exchange import parse_leniently
from inference.protocols.kserve import binary_tensors, json_tensors, long_arrays
from inference.protocols.kserve.classification import class_count
from inference.protocols.kserve.inputs import check_input
from inference.protocols.kserve.parameters import Count, Parameters, unsupported
from registry.contract.shapes import MAX_RANK
from registry.contract.specs import Signature

Name = Annotated[str, msgspec.Meta(max_length=1000)]


class InputParameters(msgspec.Struct):
    binary_data_size: Count | None = None
    shared_memory_region: Any = None


class Input(msgspec.Struct):
    name: Name
    datatype: Name
    shape: Annotated[list[Count], msgspec.Meta(max_length=MAX_RANK)]
    data: Any = None
    parameters: InputParameters | None = None


class OutputParameters(msgspec.Struct):
    binary_data: bool | None = None
    classification: Any = None
    shared_memory_region: Any = None


class Output(msgspec.Struct):
    name: Name
    parameters: OutputParameters | None = None


class Envelope(msgspec.Struct):
    inputs: list[Input]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None


class KServeRequest(InferRequest):
    outputs: dict[str, bool] = {}  # Each requested name, and whether to send it as bytes.
    id: str | None = None
    binary_output: bool = False  # Applies when the request names no outputs.
    classes: dict[str, int] | None = None  # For the outputs that are wanted as their top classes.


_decoder = msgspec.json.Decoder(Envelope)
_NO_PARAMETERS = Parameters()


def decode_request(body: bytes, json_length: bytes | None, signature: Signature) -> KServeRequest:
    """`json_length` is the Inference-Header-Content-Length header, if there was one."""
    view = memoryview(body)
    split = len(body) if json_length is None else _header_length(json_length, len(body))
    if json_length is not None and not split:
        return KServeRequest(_raw_tensor(view, signature), binary_output=True)

    envelope = _parse(body[:split]) if split < long_arrays.MIN_BYTES else _parse_long(body, split)
    parameters = envelope.parameters or _NO_PARAMETERS
    binary = parameters.binary_data_output
    return KServeRequest(
        _tensors(envelope.inputs, view[split:], signature),
        _requested(envelope.outputs, binary) if envelope.outputs else {},
        parameters.timeout / 1e6 or None,
        parameters.step() if envelope.parameters else None,
        envelope.id,
        binary,
        _classes(envelope.outputs, signature) if envelope.outputs else None,
    )


def _header_length(header: bytes, available: int) -> int:
    if not (header.isdigit() and len(header) < 19 and int(header) <= available):
        raise BadRequest(
            f"Inference-Header-Content-Length is '{header.decode('latin-1')[:40]}'; expected the "
            f"length of the JSON part, at most the body's {available} bytes."
        )
    return int(header)


def _parse(text: bytes) -> Envelope:
    json_limits.check(text)
    try:
        try:
            return _decoder.decode(text)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            return msgspec.convert(parse_leniently(text), Envelope)
    except msgspec.ValidationError as error:
        raise BadRequest(f"This is not a KServe inference request: {error}.") from None
    except ValueError as error:
        raise BadRequest(
            f"The request is not valid JSON: {error}. If tensor bytes follow the JSON, give its "
            "length in Inference-Header-Content-Length."
        ) from None


def _parse_long(body: bytes, length: int) -> Envelope:
    text, arrays = long_arrays.cut_out(body, length)
    if arrays:
        # An error would describe the JSON with placeholders, and not what was sent.
        with suppress(BadRequest):
            envelope = _parse(text)
            cut = [
                each for each in envelope.inputs if type(each.data) is str and each.data in arrays
            ]
            if len(cut) == len(arrays):
                for each in cut:
                    each.data = long_arrays.read(body, arrays[each.data], each.datatype)
                if all(each.data is not None for each in cut):
                    return envelope
    return _parse(body[:length])


def _tensors(inputs: list[Input], rest: memoryview, signature: Signature) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for tensor in inputs:
        name, datatype, shape = tensor.name, tensor.datatype, tensor.shape
        check_input(name, datatype, shape, tensors, signature)
        plain = tensor.parameters is None and tensor.data is not None
        size = None if plain else _binary_size(tensor, len(rest), alone=len(inputs) == 1)
        if size is None:
            tensors[name] = json_tensors.decode(name, datatype, shape, tensor.data)
        else:
            tensors[name] = binary_tensors.decode(name, datatype, shape, rest[:size])
            rest = rest[size:]
    if rest:
        raise BadRequest(f"The body has {len(rest)} bytes that no input's binary_data_size covers.")
    return tensors


def _binary_size(tensor: Input, available: int, *, alone: bool) -> int | None:
    """None for an input that is given as JSON."""
    size = None
    if tensor.parameters:
        if tensor.parameters.shared_memory_region is not None:
            raise unsupported("shared_memory_region")
        size = tensor.parameters.binary_data_size
    if tensor.data is not None:
        if size is not None:
            raise InvalidInput(f"Input '{tensor.name}' has both data and binary_data_size.")
        return None
    if size is None:
        # OpenVINO Model Server's clients may leave out a size that follows from the shape.
        if not available or (tensor.datatype == "BYTES" and not alone):
            raise InvalidInput(f"Input '{tensor.name}' has neither data nor binary_data_size.")
        itemsize = DTYPES[tensor.datatype].itemsize
        size = available if tensor.datatype == "BYTES" else math.prod(tensor.shape) * itemsize
    if size > available:
        raise InvalidInput(
            f"Input '{tensor.name}' needs {size} bytes, but the body has only {available} left."
        )
    return size


def _requested(outputs: list[Output], binary: bool) -> dict[str, bool]:
    requested = {}
    for output in outputs:
        parameters = output.parameters or OutputParameters()
        if parameters.shared_memory_region is not None:
            raise unsupported("shared_memory_region")
        if output.name in requested:
            raise InvalidInput(f"Output '{output.name}' is requested twice.")
        own = parameters.binary_data
        requested[output.name] = binary if own is None else own
    return requested


def _classes(outputs: list[Output], signature: Signature) -> dict[str, int]:
    return {
        output.name: class_count(output.name, given, signature)
        for output in outputs
        if output.parameters and (given := output.parameters.classification) is not None
    }


def _raw_tensor(content: memoryview, signature: Signature) -> dict[str, Tensor]:
    """Triton's raw mode: the body is the only input's bytes, and its shape is worked out."""
    spec = signature.inputs[0] if len(signature.inputs) == 1 else None
    dimensions = spec.shape or () if spec else ()
    if not spec or spec.datatype == "BYTES" or sum(not size.fixed for size in dimensions) > 1:
        raise BadRequest(
            "A request with no JSON part needs a model with one numeric input that has at most "
            "one dynamic dimension."
        )
    row = math.prod(size.low for size in dimensions if size.fixed) * DTYPES[spec.datatype].itemsize
    shape = [size.low if size.fixed else len(content) // max(row, 1) for size in dimensions]
    return {spec.name: binary_tensors.decode(spec.name, spec.datatype, shape, content)}
