"""One OpenVINO infer request, and the copies in and out of it."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from inference.engine.datatypes import DTYPES, FROM_OPENVINO, NAMES, Tensor, strings
from inference.engine.errors import InvalidInput
from inference.engine.execution.zero_copy import (
    OPENVINO_TYPES,
    ZeroCopyInputList,
    ZeroCopyRequest,
    require_on_host,
    supports_zero_copy,
)
from inference.engine.runtime import ov
from registry.contract.specs import Signature

Inputs = Sequence[Tensor]  # In the signature's order, as are the outputs.
Outputs = list[Tensor]
# A stateful model's variables, by name. Empty means their initial values.
SequenceState = dict[str, Tensor]


class WithState(list[Tensor]):
    """Inputs with the state to run them on, or outputs with the resulting state."""

    def __init__(self, tensors: Iterable[Tensor], state: SequenceState) -> None:
        super().__init__(tensors)
        self.state = state


class AnySlot(Protocol):
    """A `Slot`, or ONNX Runtime's `Session`."""

    @property
    def stateful(self) -> bool: ...

    def run(self, batch: Sequence[Inputs]) -> Outputs: ...


class Slot:
    """Runs one inference at a time, on any thread. The outputs are copies that the caller owns."""

    def __init__(self, compiled: ov.CompiledModel, signature: Signature) -> None:
        self._request = compiled.create_infer_request()
        self._compiled, self._signature = compiled, signature
        self._supports_zero_copy = supports_zero_copy(compiled, signature)
        self._zero_copy: ZeroCopyRequest | None = None
        self._input_dtypes = [DTYPES[spec.datatype] for spec in signature.inputs]
        self._output_dtypes = [DTYPES[spec.datatype] for spec in signature.outputs]
        self._buffers: list[Tensor | None] = [None] * len(signature.inputs)
        self._has_flag = len(compiled.outputs) > len(signature.outputs)  # See `index_guards`.
        self._variables = self._request.query_state()
        # The blocking call also converts every output, which for strings is slow and warns.
        self._use_sync_infer = _reports_errors_when_blocking(compiled) and not any(
            dtype.hasobject for dtype in self._output_dtypes
        )

    @property
    def stateful(self) -> bool:
        return bool(self._variables)

    def run(self, batch: Sequence[Inputs]) -> Outputs:
        """Joins the requests along axis 0, straight into OpenVINO's own buffers."""
        if isinstance(batch[0], ZeroCopyInputList) and len(batch) == 1:
            if self._supports_zero_copy:
                if self._zero_copy is None:
                    self._zero_copy = ZeroCopyRequest(self._compiled, self._signature)
                return self._zero_copy.run(batch[0], self._infer)
            require_on_host(batch[0].buffers, "a model with strings, or whose ports share a tensor")
        for index, dtype in enumerate(self._input_dtypes):
            parts = [inputs[index] for inputs in batch]
            shape = parts[0].shape
            if len(parts) > 1:
                shape = (sum(map(len, parts)), *shape[1:])
            if dtype.hasobject:
                self._request.set_input_tensor(index, _string_tensor(parts, shape))
                continue
            buffer = self._buffers[index]
            if buffer is None or buffer.shape != shape:
                buffer = self._resized(index, shape)
            if len(parts) > 1:
                np.concatenate(parts, out=buffer)
            else:
                buffer[...] = parts[0]
        state = batch[0].state if isinstance(batch[0], WithState) else None
        for variable in self._variables:
            if state:
                variable.state = _copy_in(state[variable.name])
            else:
                variable.reset()  # One client's request must not affect another's.
        self._infer(self._request)
        outputs = [
            _copy_out(self._request.get_output_tensor(index), dtype)
            for index, dtype in enumerate(self._output_dtypes)
        ]
        if state is None:
            return outputs
        return WithState(outputs, {each.name: _read_state(each.state) for each in self._variables})

    def _resized(self, index: int, shape: tuple[int, ...]) -> Tensor:
        self._buffers[index] = None
        tensor = self._request.get_input_tensor(index)
        tensor.shape = shape
        # Unless the tensor is set again, the CPU plugin copies it to the address of the graph's
        # previous input, which may be a zero-copy caller's memory.
        self._request.set_input_tensor(index, tensor)
        # OpenVINO labels a BF16 buffer float16; the view keeps NumPy from converting.
        buffer: Tensor = tensor.data.view(self._input_dtypes[index])
        self._buffers[index] = buffer
        return buffer

    def _infer(self, request: ov.InferRequest) -> None:
        if self._use_sync_infer:
            request.infer(share_outputs=True)
        else:
            request.start_async()
            request.wait()
        if self._has_flag and request.get_output_tensor(len(self._output_dtypes)).data:
            raise InvalidInput(
                "The request holds an index that is out of range. The model would have written "
                "outside one of its tensors."
            )


def _reports_errors_when_blocking(compiled: ov.CompiledModel) -> bool:
    """On a single thread, the CPU plugin's `infer` swallows a shape error and returns the previous
    request's outputs. The asynchronous call raises it, at the price of a thread hop."""
    threads = "INFERENCE_NUM_THREADS"
    return threads in compiled.get_property("SUPPORTED_PROPERTIES") and (
        compiled.get_property(threads) != 1
    )


def _string_tensor(parts: list[Tensor], shape: tuple[int, ...]) -> ov.Tensor:
    tensor = ov.Tensor(ov.Type.string, ov.Shape(shape))
    if tensor.size:  # Touching the data of an empty string tensor kills the process.
        tensor.bytes_data = np.array([value for part in parts for value in part.flat], dtype="S")
    return tensor


def _copy_in(array: Tensor) -> ov.Tensor:
    """A copy, since a device may write to what it is given."""
    if array.dtype.hasobject:
        return _string_tensor([array], array.shape)
    tensor = ov.Tensor(OPENVINO_TYPES[NAMES[array.dtype]], ov.Shape(array.shape))
    if array.size:
        tensor.data.view(array.dtype)[...] = array
    return tensor


def _read_state(state: ov.Tensor) -> Tensor:
    return _copy_out(state, DTYPES[FROM_OPENVINO[state.element_type.get_type_name()]])


def _copy_out(tensor: ov.Tensor, dtype: np.dtype) -> Tensor:
    if dtype.hasobject:
        values = tensor.bytes_data.ravel().tolist() if tensor.size else []
        return strings(values).reshape(tuple(tensor.shape))
    copy: Tensor = tensor.data.view(dtype).copy()
    return copy
