"""A model's configuration in Triton's terms, made from its signature and settings."""

from typing import Any

from inference.engine.media.image_axes import image_axes
from inference.protocols.kserve.descriptions import sizes
from registry.contract.specs import Spec, TensorSpec

_FORMATS = {"NCHW": "FORMAT_NCHW", "NHWC": "FORMAT_NHWC"}


def model_config(spec: Spec) -> dict[str, Any]:
    info, settings = spec.info, spec.source.settings
    signature, largest = info.signature, _max_batch_size(spec)
    config: dict[str, Any] = {
        "name": spec.name,
        "platform": "OpenVINO",  # Never "ensemble": clients would look for its steps.
        "backend": "openvino",
        "max_batch_size": largest,
        "input": [{**_tensor(each, largest), "format": _format(each)} for each in signature.inputs],
        "output": [_tensor(each, largest) for each in signature.outputs],
    }
    # Clients take the presence of these keys for the way in which to call the model.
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


def _tensor(spec: TensorSpec, max_batch_size: int) -> dict[str, Any]:
    return {
        "name": spec.name,
        "data_type": "TYPE_STRING" if spec.datatype == "BYTES" else f"TYPE_{spec.datatype}",
        "dims": sizes(spec)[1:] if max_batch_size else sizes(spec),
    }


def _format(spec: TensorSpec) -> str:
    return _FORMATS.get(image_axes(spec.shape, spec.layout), "FORMAT_NONE")
