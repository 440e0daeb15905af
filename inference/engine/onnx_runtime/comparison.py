"""Compares OpenVINO's answers for an ONNX file with ONNX Runtime's."""

from pathlib import Path

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import InvalidInput, LoadError
from inference.engine.execution.slot import Slot
from inference.engine.graph.onnx_files import outline
from inference.engine.graph.warmup import invent_inputs
from inference.engine.onnx_runtime.session import Session
from registry.contract import runtimes
from registry.contract.specs import ModelInfo, Signature, Source

MAX_BYTES = 1 << 30  # The comparison loads a second copy of the model.
# A device may compute in 16 bits, and near ties may then change a few labels or indices.
_TOLERANCE, _SHARE_OF_INTEGERS = 0.05, 0.1
# These draw at random, or choose among near ties, so right answers differ too.
_UNSTEADY = ("Random", "Bernoulli", "Multinomial", "TopK", "NonMaxSuppression")


def disagreement(slot: Slot, source: Source, info: ModelInfo) -> str:
    """A warning, which is empty if the runtimes agree or cannot be compared."""
    if info.warmup_shapes is None or not _is_comparable(source):
        return ""
    positive = invent_inputs(info.signature, info.warmup_shapes)
    signed = [np.asarray(x * 2 - 1) if x.dtype.kind == "f" else x for x in positive]
    try:
        session = Session(source)
        for inputs in (positive, signed):
            given = dict(zip((spec.name for spec in info.signature.inputs), inputs, strict=True))
            for spec in info.signature.optional_inputs:
                empty = tuple(size.low for size in spec.shape or ())
                given[spec.name] = invent_inputs(Signature((spec,), ()), (empty,))[0]
            theirs = session.run([[given[spec.name] for spec in session.signature.inputs]])
            for spec, a, b in zip(info.signature.outputs, slot.run([inputs]), theirs, strict=False):
                if difference := _difference(a, b):
                    return (
                        f"On invented input, OpenVINO and ONNX Runtime disagree about output "
                        f"'{spec.name}': {difference}. Try the model on your own data, and set "
                        "runtime to onnxruntime if its answers are wrong."
                    )
    except (LoadError, InvalidInput, RuntimeError, KeyError):
        pass  # Only one of them runs the file.
    return ""


def _is_comparable(source: Source) -> bool:
    path = Path(source.path)
    if set(runtimes.graph_edits(source.settings)) - {"shape", "batch_size"}:
        return False
    if sum(file.stat().st_size for file in path.parent.iterdir()) > MAX_BYTES:
        return False
    with outline.opened(path) as graph:
        return not any(node.operation.startswith(_UNSTEADY) for node in graph.nodes())


def _difference(ours: Tensor, theirs: Tensor) -> str:
    if ours.shape != theirs.shape:
        return f"its shape is {list(ours.shape)} against {list(theirs.shape)}"
    if theirs.dtype.kind != "f":
        count = np.count_nonzero(ours != theirs)
        many = count > _SHARE_OF_INTEGERS * ours.size
        return f"{count:,} of {ours.size:,} values differ" if many else ""
    a, b = ours.astype(np.float64).ravel(), theirs.astype(np.float64).ravel()
    scale = max(np.abs(b[np.isfinite(b)]).max(initial=0), 1e-4)
    wrong = np.flatnonzero(~np.isclose(a, b, rtol=0, atol=_TOLERANCE * scale, equal_nan=True))
    return f"it has {a[wrong[0]]:.4g} against {b[wrong[0]]:.4g}" if wrong.size else ""
