"""The one place that imports OpenVINO, so that its telemetry is off before it loads."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from inference.engine.errors import LoadError

# With this module absent, OpenVINO uses a stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402
from openvino import passes  # noqa: E402

# The first use of `Tensor.data` fills a table under a C++ lock, and releases the GIL meanwhile. If
# two threads did that together, as when two models warm up, the process would deadlock.
_ = ov.Tensor(ov.Type.f32, [1]).data

__all__ = ["as_load_error", "core", "explain", "genai", "ops", "ov", "passes"]

_SOURCE_PLACE = re.compile(
    r"Exception from \S+:\d+:|Check '.*?' failed at \S+:\d+:|FrontEnd API failed with \w+:"
    r"|\[[\d:]+\] \S+\.(?:cc|h):\d+:(?: Check failed: .*? is false:)?",
    re.S,
)


@cache
def core() -> ov.Core:
    return ov.Core()


def genai() -> Any:
    """Imported on demand, since only the processes that generate text need it."""
    import openvino_genai

    return openvino_genai


def store_weights_as_integers(model: ov.Model) -> None:
    """Folds each quantizer of a constant into it, with the pass that NNCF uses for that."""
    from openvino._offline_transformations import compress_quantize_weights_transformation

    compress_quantize_weights_transformation(model)


def explain(error: BaseException, *, whole: bool = False) -> str:
    """OpenVINO's message, without the C++ source locations that bury it."""
    text = " ".join(_SOURCE_PLACE.sub(" ", str(error)).split()) or " ".join(str(error).split())
    return text if whole or len(text) <= 1000 else f"{text[:500]} … {text[-500:]}"


@contextmanager
def as_load_error(message: str) -> Iterator[None]:
    """Turns an error from OpenVINO into a `LoadError`: `message`, then OpenVINO's reason."""
    try:
        yield
    except RuntimeError as error:
        raise LoadError(f"{message}: {explain(error)}") from None
