"""The operator's own Python functions, as nodes of a pipeline."""

import asyncio
import importlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from inference.engine.datatypes import DTYPES, FLOATS, Tensor, strings
from inference.engine.errors import InvalidInput, LoadError, ServingError
from inference.engine.execution.executors import DaemonExecutor
from inference.engine.execution.validation import conform, with_hidden_axes
from registry.contract.shapes import Dimension
from registry.contract.specs import TensorSpec
from registry.pipelines.definition import Library
from registry.pipelines.libraries import declared_signature, target_of

logger = logging.getLogger(__name__)

CALLS_AT_ONCE = 4


class CustomNode:
    def __init__(self, library: Library) -> None:
        self._name, self._signature = library.name, declared_signature(library)
        home, attribute = target_of(library)
        try:
            module = _run_file(home) if home.endswith(".py") else importlib.import_module(home)
        except (Exception, SystemExit) as error:
            logger.debug("The library '%s' failed", library.name, exc_info=True)
            raise LoadError(f"Importing {home} failed: {type(error).__name__}: {error}") from None
        if not callable(function := getattr(module, attribute, None)):
            raise LoadError(f"{home} has no function named '{attribute}'.")
        self._function = function
        self._threads = DaemonExecutor(CALLS_AT_ONCE, "node", idle_seconds=0.5)

    async def call(self, inputs: Mapping[str, Tensor], params: dict[str, str]) -> dict[str, Tensor]:
        return await asyncio.wrap_future(self._threads.submit(self._call, inputs, params))

    def _call(self, tensors: Mapping[str, Tensor], params: dict[str, str]) -> dict[str, Tensor]:
        signature, inputs = self._signature, {}
        conformed = conform(signature, tensors, any_bytes=True)
        for spec, tensor in zip(signature.inputs, conformed, strict=True):
            inputs[spec.name] = tensor.view()
            inputs[spec.name].flags.writeable = False  # Other nodes may be reading it.
        try:
            outputs = self._function(inputs, dict(params))
        except ValueError as error:
            raise InvalidInput(str(error)[:1000]) from None
        except (Exception, SystemExit):
            logger.exception("The library '%s' failed", self._name)
            raise ServingError("Its function failed. The server's log has the details.") from None
        return {spec.name: _as_declared(spec, outputs) for spec in signature.outputs}


def _run_file(path: str) -> ModuleType:
    """Runs the file again at each load, so that edits take effect, and writes no __pycache__."""
    module = sys.modules[path] = ModuleType(path)
    module.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


def _as_declared(spec: TensorSpec, outputs: Any) -> Tensor:
    """A copy, since the function may use its own array again."""
    fault = (
        f"Its function must return a dict with '{spec.name}': {spec.datatype} {spec.shape_text}."
    )
    try:
        given = outputs[spec.name]
        tensor = _as_bytes(given) if spec.datatype == "BYTES" else _as_numbers(given, spec.datatype)
    except (LookupError, TypeError, ValueError) as error:
        raise ServingError(f"{fault} {type(error).__name__}: {error}") from None
    shape = spec.shape or ()
    tensor = with_hidden_axes(spec, tensor)
    if tensor.ndim != len(shape) or not all(map(Dimension.allows, shape, tensor.shape)):
        raise ServingError(f"{fault} It has the shape {list(tensor.shape)}.")
    return tensor


def _as_bytes(output: Any) -> Tensor:
    given = np.asarray(output, dtype=object)
    values = [v.encode() if isinstance(v, str) else memoryview(v).tobytes() for v in given.flat]
    return strings(values).reshape(given.shape)


def _as_numbers(output: Any, datatype: str) -> Tensor:
    """Left to itself, NumPy would make NaN of None, and infinity of a number that is too large."""
    given = np.asarray(output)
    if given.size and given.dtype.kind not in "biuf" and given.dtype != DTYPES["BF16"]:
        raise TypeError(f"its values are of the type {given.dtype}")
    with np.errstate(all="ignore"):
        tensor = given.astype(DTYPES[datatype])
    if tensor.size and tensor.dtype != given.dtype:
        kept = np.isinf(tensor) == np.isinf(given) if datatype in FLOATS else tensor == given
        if not kept.all():
            raise ValueError("its values do not fit that type")
    return tensor
