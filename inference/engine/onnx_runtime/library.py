"""The one place that imports ONNX Runtime, so that its telemetry is off before it loads."""

import os
import re

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

ort.set_default_logger_severity(4)  # It would also log each error that it raises.

__all__ = ["explain", "ort"]

_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ :|Load model from .*? failed:"
    r"|\S+\.(?:cc|h):\d+ (?:(?:virtual |const |void |[\w:<>*&]+ ){0,3}[\w:<>]+\(.*?\)(?: const)?)?"
)


def explain(error: BaseException) -> str:
    """ONNX Runtime's message, without its codes and C++ source locations."""
    return " ".join(_NOISE.sub(" ", str(error)).split())[:1000]
