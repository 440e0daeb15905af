"""A call of `Server.infer`, as the shared tensor path sees it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from inference.dataplane.plane import DataPlane
from inference.dataplane.records import PYTHON
from inference.dataplane.tensors import Exchange, InferRequest
from inference.engine.datatypes import DTYPES, Tensor, strings
from inference.engine.errors import BadRequest, InvalidInput
from inference.engine.execution.validation import resolve_aliases
from inference.engine.execution.zero_copy import (
    Native,
    ZeroCopyInputs,
    array_of,
    is_on_device,
    require_on_host,
)
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.kserve import json_tensors
from inference.protocols.kserve.parameters import read_parameters
from registry.contract.specs import Signature, Spec
from vinoteca.embedded.descriptions import Result

_COPY_BYTES = 1 << 16  # Up to this size, copying an input is quicker than the zero-copy path.
_NUMBERS = {bool, int, float}

Outputs = Collection[str] | Mapping[str, Any]


class CallExchange(Exchange[Result]):
    __slots__ = ("_buffers", "_inputs", "_outputs", "_parameters", "model", "plane", "selector")

    API, METHOD, INTERFACE = "KServe", "ModelInfer", PYTHON
    headers: Mapping[bytes, bytes] = {}

    def __init__(
        self,
        plane: DataPlane,
        model: str,
        selector: VersionSelector,
        inputs: Mapping[str, Any],
        outputs: Outputs | None,
        parameters: Mapping[str, object] | None,
    ) -> None:
        if not isinstance(inputs, dict | Mapping):
            raise InvalidInput(f"inputs must map names to tensors, not be {type(inputs).__name__}.")
        if parameters is not None and not isinstance(parameters, Mapping):
            raise BadRequest(f"parameters must be a mapping, not {type(parameters).__name__}.")
        self.plane, self.model, self.selector = plane, model, selector
        # Copied, since another thread may read them after the caller has reused its dicts.
        self._inputs, self._parameters = dict(inputs), dict(parameters) if parameters else None
        self._outputs: Collection[str] = ()
        self._buffers: dict[str, Any] = {}
        if outputs is not None:
            self._outputs = (outputs,) if isinstance(outputs, str) else _listed(outputs)
            if isinstance(outputs, Mapping):
                self._buffers = {name: each for name, each in outputs.items() if each is not None}
        for name in (model, *self._inputs, *self._outputs):
            if not isinstance(name, str):
                raise InvalidInput(f"A model or a tensor is named by a str, not by {name!r:.40}.")

    def slow_to_decode(self, signature: Signature) -> bool:
        return any(isinstance(each, list) for each in self._inputs.values())

    def decode(self, signature: Signature) -> InferRequest:
        tensors, zero_copy = {}, bool(self._buffers)
        if signature.input_aliases:  # Zero-copy inputs are looked up by name, not by alias.
            self._inputs = resolve_aliases(signature, self._inputs)
        for name, value in self._inputs.items():
            if type(value) is not np.ndarray or value.dtype.kind in "OSU":
                zero_copy |= isinstance(value, Native)
                value = _array(name, value, _datatype(signature, name))
            zero_copy |= value.nbytes > _COPY_BYTES
            tensors[name] = value
        decoded = InferRequest(
            self._zero_copy_inputs(signature, tensors) if zero_copy else tensors, self._outputs
        )
        if self._parameters:
            decoded.timeout, decoded.step = read_parameters(self._parameters)
        return decoded

    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> Result:
        result = Result(outputs)
        result.model_name, result.model_version = spec.name, spec.version
        for name, buffer in self._buffers.items():
            _fill(name, buffer, outputs[name])
            result[name] = buffer
        return result

    def _zero_copy_inputs(self, signature: Signature, tensors: dict[str, Tensor]) -> ZeroCopyInputs:
        buffers = ZeroCopyInputs(tensors)
        buffers.native_inputs = {n: v for n, v in self._inputs.items() if isinstance(v, Native)}
        for name, buffer in self._buffers.items():
            usual = signature.output_aliases.get(name, name)
            if isinstance(buffer, Native):
                if not _holds_input(name, buffer, buffers):
                    buffers.native_outputs[usual] = buffer
            elif isinstance(buffer, np.ndarray) and buffer.flags.writeable:
                buffers.outputs[usual] = buffer
            else:
                raise InvalidInput(
                    f"The buffer for '{name}' must be a NumPy array that can be written to, or an "
                    "OpenVINO tensor."
                )
        if buffers.native_inputs or buffers.native_outputs:
            spec = self.plane.pool.catalogue.describe(self.model, self.selector)
            encoded = any(tensor.dtype.hasobject for tensor in tensors.values())
            if spec.info.pipeline or spec.source.settings.stateful or encoded:
                require_on_host(buffers, "a pipeline, a stateful model, strings or encoded images")
        return buffers


def _listed(outputs: Outputs) -> tuple[str, ...]:
    if isinstance(outputs, np.ndarray) or not isinstance(outputs, Iterable):
        raise InvalidInput("outputs must list names, or map each name to a buffer.")
    return tuple(outputs)


def _datatype(signature: Signature, name: str) -> str | None:
    return spec.datatype if (spec := signature.input(name)) else None


def _array(name: str, value: Any, datatype: str | None) -> Tensor:
    if isinstance(value, Native):
        return array_of(value, datatype or "FP32")
    try:
        plain = isinstance(value, list | tuple | int | float | str | bytes)
        array = _from_python(name, value, datatype) if plain else np.asarray(value)
        if array.dtype.kind not in "OSU":
            return array
        texts = [v.encode() if isinstance(v, str) else bytes(memoryview(v)) for v in array.flat]
        return strings(texts).reshape(array.shape)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidInput(
            f"Input '{name}' is not an array of numbers, or of strings: {error}"
        ) from None


def _from_python(name: str, value: Any, datatype: str | None) -> Tensor:
    """Python numbers have no dtype, so they get the model's, by the same rules as JSON input."""
    if datatype and isinstance(value, list | tuple) and value:
        dtype = DTYPES[datatype]
        if all(isinstance(row, np.ndarray) and row.dtype == dtype for row in value):
            return np.stack(value)
    array = np.array(value, dtype=object)  # NumPy's own strings would drop an image's last zeros.
    values = array.ravel().tolist()
    if not (kinds := set(map(type, values))) <= _NUMBERS:
        values = [v.item() if isinstance(v, np.number | np.bool_) else v for v in values]
        kinds = set(map(type, values))
    if not kinds <= _NUMBERS:
        return array
    if not datatype:  # The input is a sequence control, or is unknown and will be refused.
        return np.asarray(value)
    return json_tensors.decode(name, datatype, list(array.shape), values)


def _holds_input(name: str, buffer: Native, buffers: ZeroCopyInputs) -> bool:
    """Whether the buffer overlaps an input, which OpenVINO would overwrite before reading."""
    if not is_on_device(buffer):
        array = array_of(buffer, "")
        return any(np.may_share_memory(array, each) for each in buffers.values())
    if any(buffer is each for each in buffers.native_inputs.values()):
        raise InvalidInput(f"The buffer for '{name}' is an input too, and is in a device's memory.")
    return False


def _fill(name: str, buffer: Any, result: Tensor) -> None:
    """Copies the result into the caller's buffer, unless OpenVINO wrote it there directly."""
    if buffer is result or is_on_device(buffer):
        return
    array = array_of(buffer, "") if isinstance(buffer, Native) else buffer
    if (array.shape, array.dtype) != (result.shape, result.dtype):
        raise InvalidInput(
            f"The buffer for '{name}' is {array.dtype} {list(array.shape)}, but the result is "
            f"{result.dtype} {list(result.shape)}."
        )
    array[...] = result  # NumPy skips the copy if both are the same memory.
