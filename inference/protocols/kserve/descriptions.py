"""A model's KServe metadata and Triton configuration, as data that REST or gRPC can send."""

from typing import Any

from inference.engine.media.image_axes import image_axes
from registry.contract import runtimes
from registry.contract.specs import Spec, TensorSpec

_FORMATS = {"NCHW": "FORMAT_NCHW", "NHWC": "FORMAT_NHWC"}


def model_metadata(spec: Spec, versions: list[int]) -> dict[str, Any]:
    signature = spec.info.signature
    metadata: dict[str, Any] = {
        "name": spec.name,
        "versions": [str(version) for version in versions],
        "platform": runtimes.NAMES[spec.info.runtime],
        "inputs": [_tensor_metadata(tensor) for tensor in signature.inputs],
        "outputs": [_tensor_metadata(tensor) for tensor in signature.outputs],
    }
    if signature.model_info:
        metadata["rt_info"] = {"model_info": signature.model_info}
    return metadata


def model_config(spec: Spec) -> dict[str, Any]:
    info, settings = spec.info, spec.source.settings
    signature, largest = info.signature, _max_batch_size(spec)
    config: dict[str, Any] = {
        "name": spec.name,
        "platform": runtimes.NAMES[info.runtime],  # With "ensemble", clients would look for steps.
        "backend": info.runtime,
        "max_batch_size": largest,
        "input": [
            {**_tensor_config(each, largest), "format": _format(each)} for each in signature.inputs
        ],
        "output": [_tensor_config(each, largest) for each in signature.outputs],
    }
    # Clients decide how to call the model by which of these keys are present.
    if settings.stateful:
        config["sequence_batching"] = {}
    elif info.max_rows(settings) > 1:
        delay = round(settings.batch_wait_ms * 1000)
        config["dynamic_batching"] = {"max_queue_delay_microseconds": delay}
    if info.generation:
        config["model_transaction_policy"] = {"decoupled": True}
    return config


def _max_batch_size(spec: Spec) -> int:
    """0 unless every tensor has a batch axis that may vary from 1 up, and further axes."""
    signature, wanted = spec.info.signature, spec.source.settings.max_batch_size
    shapes = [each.shape or () for each in signature.inputs + signature.outputs]
    if not all(len(shape) > 1 and shape[0].allows(1) and not shape[0].fixed for shape in shapes):
        return 0
    return min(
        (each.shape[0].nearest(wanted) for each in signature.inputs if each.shape), default=0
    )


def _tensor_metadata(spec: TensorSpec) -> dict[str, Any]:
    return {"name": spec.name, "datatype": spec.datatype, "shape": _sizes(spec)}


def _tensor_config(spec: TensorSpec, max_batch_size: int) -> dict[str, Any]:
    return {
        "name": spec.name,
        "data_type": "TYPE_STRING" if spec.datatype == "BYTES" else f"TYPE_{spec.datatype}",
        "dims": _sizes(spec)[1:] if max_batch_size else _sizes(spec),
    }


def _sizes(spec: TensorSpec) -> list[int]:
    return [-1] if spec.shape is None else [d.low if d.fixed else -1 for d in spec.shape]


def _format(spec: TensorSpec) -> str:
    return _FORMATS.get(image_axes(spec.shape, spec.layout), "FORMAT_NONE")
