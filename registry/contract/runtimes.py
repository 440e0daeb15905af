"""The libraries that can run a graph, and the settings that only OpenVINO can follow."""

from registry.contract import devices
from registry.contract.serving import Settings

AUTO, OPENVINO, ONNX_RUNTIME = "auto", "openvino", "onnxruntime"
NAMES = {OPENVINO: "OpenVINO", ONNX_RUNTIME: "ONNX Runtime"}

_GRAPH_EDITS = (
    *("shape", "batch_size", "layout", "precision", "color_format", "mean", "scale"),
    *("stateful", "low_latency_transformation"),
)


def graph_edits(settings: Settings) -> list[str]:
    return [name for name in _GRAPH_EDITS if getattr(settings, name)]


def obstacle(settings: Settings) -> str:
    """Why ONNX Runtime cannot serve a model with these settings. Empty if it can."""
    if edits := graph_edits(settings):
        return f"ONNX Runtime runs a graph as it is, so clear the model's {' and '.join(edits)}."
    if not devices.placements(settings.target_device, ["CPU"]):
        return "ONNX Runtime runs on the CPU alone, so set the model's device to CPU."
    return ""
