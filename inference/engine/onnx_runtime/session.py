"""A model in ONNX Runtime, with the methods of OpenVINO's `Compilation` and `Slot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from inference.engine.datatypes import DTYPES, Tensor, strings
from inference.engine.errors import InvalidInput, LoadError
from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.execution.zero_copy import ZeroCopyInputList, require_on_host
from inference.engine.graph.mapping import read_mapping
from inference.engine.graph.onnx_files import outline
from inference.engine.graph.reading import refuse_addresses
from inference.engine.onnx_runtime import rewriting
from inference.engine.onnx_runtime.library import explain, ort
from inference.process import cores
from registry.contract.shapes import ANY, Dimension, Shape
from registry.contract.specs import Signature, Source, TensorSpec

_DATATYPES = {
    **{f"tensor({name.lower()})": name for name in DTYPES if "INT" in name or name == "BOOL"},
    "tensor(float16)": "FP16",
    "tensor(float)": "FP32",
    "tensor(double)": "FP64",
    "tensor(string)": "BYTES",
}


class Session:
    """Any number of threads may run it at once, so it stands for each of its own slots."""

    device, streams = "CPU", 1
    # A failed run leaves nothing behind, and buffers are freed after each run.
    from_cache = needs_recompile = dynamic = stateful = False

    def __init__(self, source: Source, *, inline: bool = False) -> None:
        """`inline` runs inferences on the caller's thread alone."""
        refuse_addresses(path := Path(source.path))
        labels: rewriting.Labels = {}
        threads = str(source.settings.plugin_config.get("INFERENCE_NUM_THREADS", ""))
        count = int(threads) if threads.isdecimal() else 1 if inline else cores.usable()
        try:
            model: Path | bytes = path
            if rewriting.is_needed(path):
                edited, labels = rewriting.rewritten(path)
                model = edited.SerializeToString()
            self._session = open_session(model, path.parent, count)
            own = _signature(self._session, path)
        except LoadError:
            raise
        except Exception as error:  # Its errors share no base class.
            reason = explain(error).replace(f"{path.parent}/", "")
            raise LoadError(f"ONNX Runtime cannot load '{path.name}': {reason}") from None
        self.input_names = [spec.name for spec in own.inputs]
        mapping = read_mapping(source)
        self.labels = {mapping.outputs.get(name) or name: each for name, each in labels.items()}
        self.signature = Signature(
            _renamed(own.inputs, mapping.inputs),
            _renamed(own.outputs, mapping.outputs),
            {"labels": {name: list(each) for name, each in self.labels.items()}} if labels else {},
        )
        self._slot_count = source.settings.nireq or 1

    @property
    def slots(self) -> list["Session"]:
        return [self] * self._slot_count

    def shrink(self) -> None:
        pass

    def run(self, batch: Sequence[Inputs]) -> Outputs:
        if isinstance(batch[0], ZeroCopyInputList):
            require_on_host(batch[0].buffers, "a model on ONNX Runtime")
        joined = batch[0] if len(batch) == 1 else map(np.concatenate, zip(*batch, strict=True))
        feed = {
            name: _decoded(spec, tensor) if tensor.dtype.hasobject else tensor
            for name, spec, tensor in zip(
                self.input_names, self.signature.inputs, joined, strict=True
            )
        }
        try:
            outputs = self._session.run(None, feed)
        except Exception as error:
            given = ", ".join(f"'{name}' {list(tensor.shape)}" for name, tensor in feed.items())
            raise InvalidInput(
                f"The model could not run on {given}. Check the values, and that the sizes agree "
                f"with each other. ONNX Runtime said: {explain(error)}"
            ) from None
        return [_encoded(each) if each.dtype.hasobject else each for each in outputs]


def open_session(model: Path | bytes, folder: Path, threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    # An arena never returns the memory of the largest request, and spinning threads would take
    # the cores from the server and its other models.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if isinstance(model, bytes):
        # Otherwise external data would be looked for under the working folder.
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(folder))
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def _signature(session: Any, path: Path) -> Signature:
    with outline.opened(path) as graph:  # ONNX Runtime shows an unknown rank as a scalar.
        scalars = {each.name for each in graph.inputs() + graph.outputs() if each.shape == ()}
    inputs = tuple(_spec("Input", each, scalars) for each in session.get_inputs())
    outputs = tuple(_spec("Output", each, scalars) for each in session.get_outputs())
    if inputs and all(spec.shape and spec.shape[0] == ANY for spec in inputs):
        outputs = tuple(replace(spec, shape=_with_any_rows(spec.shape)) for spec in outputs)
    return Signature(inputs, outputs)


def _spec(role: str, port: Any, scalars: set[str]) -> TensorSpec:
    if port.type not in _DATATYPES:
        raise LoadError(
            f"{role} '{port.name[:100]}' is {port.type}, which KServe cannot carry. Export the "
            "model with plain tensors of the usual types, one for each item of a sequence or map."
        )
    sizes = (Dimension(n, n) if isinstance(n, int) and n >= 0 else ANY for n in port.shape)
    shape = tuple(sizes) if port.shape or port.name in scalars else None
    return TensorSpec(port.name, _DATATYPES[port.type], shape)


def _with_any_rows(shape: Shape | None) -> Shape | None:
    """LightGBM's exporter declares one label, however many rows there are."""
    return (ANY, *shape[1:]) if shape and shape[0] == (1, 1) else shape


def _renamed(specs: tuple[TensorSpec, ...], names: dict[str, str]) -> tuple[TensorSpec, ...]:
    renamed = tuple(replace(spec, name=names.get(spec.name) or spec.name) for spec in specs)
    if len({spec.name for spec in renamed}) < len(specs):
        raise LoadError("'mapping_config.json' gives two tensors the same name. Rename one.")
    return renamed


def _decoded(spec: TensorSpec, tensor: Tensor) -> Tensor:
    """ONNX Runtime would take `bytes` as the text of their repr."""
    try:
        texts = np.fromiter((value.decode() for value in tensor.flat), object, tensor.size)
    except UnicodeError:
        raise InvalidInput(f"Input '{spec.name}' has a string that is not UTF-8.") from None
    return texts.reshape(tensor.shape)


def _encoded(tensor: Tensor) -> Tensor:
    return strings([value.encode() for value in tensor.flat]).reshape(tensor.shape)
