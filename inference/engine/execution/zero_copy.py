"""Inference on a caller's own memory, with no copy in or out."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from inference.engine.datatypes import DTYPES, FROM_OPENVINO, Tensor
from inference.engine.errors import InvalidInput
from inference.engine.runtime import explain, ov
from registry.contract.specs import Signature, TensorSpec

Native: TypeAlias = ov.Tensor | ov.RemoteTensor

OPENVINO_TYPES = {datatype: getattr(ov.Type, name) for name, datatype in FROM_OPENVINO.items()}


class ZeroCopyInputs(dict[str, Tensor]):
    """A request's inputs, which the caller leaves unchanged until the request ends.

    OpenVINO tensors are "native", and are passed to the model as they are. Their arrays in this
    dictionary serve only for validation, and hold no values if the tensor is on a device.
    """

    __slots__ = ("native_inputs", "native_outputs", "outputs")

    def __init__(self, inputs: dict[str, Tensor]) -> None:
        super().__init__(inputs)
        self.outputs: dict[str, Tensor] = {}  # The caller's arrays for the results.
        self.native_inputs: dict[str, Native] = {}
        self.native_outputs: dict[str, Native] = {}


class ZeroCopyInputList(list[Tensor]):
    """Zero-copy inputs, in the model's order."""

    __slots__ = ("buffers", "outputs", "unbatchable")

    def __init__(
        self, inputs: Iterable[Tensor], buffers: ZeroCopyInputs, *, caller_waits: bool
    ) -> None:
        """Results go into the caller's arrays only if `caller_waits`. A caller that can time out
        might be using those arrays again by the time the inference ends."""
        super().__init__(inputs)
        self.buffers = buffers
        self.unbatchable = bool(buffers.native_inputs or buffers.native_outputs)
        self.outputs = buffers.outputs if caller_waits else {}


class ZeroCopyRequest:
    """A slot's second infer request, for zero-copy inference. Once an infer request has been given
    a caller's tensors, it cannot go back to its own buffers."""

    def __init__(self, compiled: ov.CompiledModel, signature: Signature) -> None:
        self._request = compiled.create_infer_request()
        self._compiled, self._signature = compiled, signature
        self._states = self._request.query_state()
        self._fixed = [_fixed_shape(spec) for spec in signature.outputs]

    def run(
        self, ordered: ZeroCopyInputList, infer: Callable[[ov.InferRequest], None]
    ) -> list[Tensor]:
        request, buffers = self._request, ordered.buffers
        held = []  # The request keeps only their addresses.
        for index, spec in enumerate(self._signature.inputs):
            native, array = buffers.native_inputs.get(spec.name), ordered[index]
            if native is not None and (is_on_device(native) or array is buffers[spec.name]):
                self._set_native(self._compiled.input(index), spec, native)
            else:
                array = array if array.flags.carray else array.copy()
                request.set_input_tensor(index, _wrapped(array, spec))
            held.append(array)
        outputs = [self._bind_output(index, ordered) for index in range(len(self._fixed))]
        for state in self._states:
            state.reset()
        infer(request)
        for index, spec in enumerate(self._signature.outputs):
            if spec.name in buffers.native_outputs:
                outputs[index] = array_of(buffers.native_outputs[spec.name], spec.datatype)
            elif outputs[index] is None:
                array = request.get_output_tensor(index).data.view(DTYPES[spec.datatype])
                passed_through = any(np.may_share_memory(array, each) for each in held)
                outputs[index] = array.copy() if passed_through else array
        return outputs  # type: ignore[return-value]

    def _bind_output(self, index: int, ordered: ZeroCopyInputList) -> Tensor | None:
        """Gives an output the caller's buffer or a new one. Returns the array that will hold the
        result, or None if that is known only after the inference."""
        spec, shape = self._signature.outputs[index], self._fixed[index]
        if (native := ordered.buffers.native_outputs.get(spec.name)) is not None:
            self._set_native(self._compiled.output(index), spec, native)
            return None
        if shape is None:  # The output's size is known only after the inference.
            empty = ov.Tensor(OPENVINO_TYPES[spec.datatype], ov.Shape(_least_shape(spec)))
            self._request.set_output_tensor(index, empty)
            return None
        array = ordered.outputs.get(spec.name)
        if array is None or not _can_hold_output(array, spec, shape, ordered):
            array = np.empty(shape, DTYPES[spec.datatype])
        self._request.set_output_tensor(index, _wrapped(array, spec))
        return array

    def _set_native(self, port: ov.Output, spec: TensorSpec, tensor: Native) -> None:
        try:
            # Python can give a device's tensor only by name.
            self._request.set_tensor(port.any_name if is_on_device(tensor) else port, tensor)
        except RuntimeError as error:
            raise InvalidInput(
                f"The tensor for '{spec.name}' does not suit {spec.datatype} {spec.shape_text}: "
                f"{explain(error)}"
            ) from None


def supports_zero_copy(compiled: ov.CompiledModel, signature: Signature) -> bool:
    """False with strings, or if two ports share a tensor: binding one would unbind the other."""
    names = [name for port in (*compiled.inputs, *compiled.outputs) for name in port.names]
    return len(names) == len(set(names)) and all(
        spec.datatype != "BYTES" for spec in signature.inputs + signature.outputs
    )


def require_on_host(buffers: ZeroCopyInputs, obstacle: str) -> None:
    """Refuses device tensors. Call it before code that reads the inputs as NumPy arrays."""
    if any(map(is_on_device, [*buffers.native_inputs.values(), *buffers.native_outputs.values()])):
        raise InvalidInput(
            f"A tensor in a device's memory cannot go with {obstacle}. Copy it to the host."
        )


def is_on_device(value: object) -> bool:
    return isinstance(value, ov.RemoteTensor)


def array_of(tensor: Native, datatype: str) -> Tensor:
    """A device's tensor does not tell its type, so it is taken to have the model's `datatype`."""
    if is_on_device(tensor):
        return np.broadcast_to(np.zeros((), DTYPES[datatype]), tuple(tensor.get_shape()))
    name = tensor.element_type.get_type_name()
    if name == "string" or name not in FROM_OPENVINO:
        raise InvalidInput(f"An OpenVINO tensor of type {name} cannot be passed. Use an array.")
    array: Tensor = tensor.data.view(DTYPES[FROM_OPENVINO[name]])
    return array


def _wrapped(array: Tensor, spec: TensorSpec) -> ov.Tensor:
    if not array.size:
        return ov.Tensor(OPENVINO_TYPES[spec.datatype], ov.Shape(array.shape))
    if array.ndim and spec.datatype != "BF16":  # This constructor takes neither scalars nor BF16.
        return ov.Tensor(array, shared_memory=True)
    return ov.Tensor(
        array.reshape(-1).view(np.uint8), ov.Shape(array.shape), OPENVINO_TYPES[spec.datatype]
    )


def _can_hold_output(
    array: Tensor, spec: TensorSpec, shape: tuple[int, ...], inputs: ZeroCopyInputList
) -> bool:
    others = (*inputs, *(each for name, each in inputs.outputs.items() if name != spec.name))
    return (
        (array.shape, array.dtype) == (shape, DTYPES[spec.datatype])
        and array.flags.carray
        and not any(np.may_share_memory(array, other) for other in others)
    )


def _fixed_shape(spec: TensorSpec) -> tuple[int, ...] | None:
    known = spec.shape is not None and all(size.fixed for size in spec.shape)
    return _least_shape(spec) if known else None


def _least_shape(spec: TensorSpec) -> tuple[int, ...]:
    return (0,) if spec.shape is None else tuple(size.low for size in spec.shape)
