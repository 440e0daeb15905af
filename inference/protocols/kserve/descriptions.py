"""A model's metadata, as plain data that either transport can send."""

from typing import Any

from registry.contract.specs import Spec, TensorSpec


def model_metadata(spec: Spec, versions: list[int]) -> dict[str, Any]:
    signature = spec.info.signature
    metadata: dict[str, Any] = {
        "name": spec.name,
        "versions": [str(version) for version in versions],
        "platform": "OpenVINO",
        "inputs": [_tensor_metadata(tensor) for tensor in signature.inputs],
        "outputs": [_tensor_metadata(tensor) for tensor in signature.outputs],
    }
    if signature.model_info:
        metadata["rt_info"] = {"model_info": signature.model_info}
    return metadata


def _tensor_metadata(spec: TensorSpec) -> dict[str, Any]:
    return {"name": spec.name, "datatype": spec.datatype, "shape": sizes(spec)}


def sizes(spec: TensorSpec) -> list[int]:
    return [-1] if spec.shape is None else [d.low if d.fixed else -1 for d in spec.shape]
