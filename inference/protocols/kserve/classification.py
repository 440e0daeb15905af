"""Triton's classification extension: an output is returned as its top values and their indices."""

import math
from collections.abc import Mapping

import numpy as np

from inference.engine.datatypes import FLOATS, INTEGERS, NAMES, Tensor, strings
from inference.engine.errors import BadRequest, TooLarge
from registry.contract.specs import ModelInfo, Signature, Spec, TensorSpec

PARAMETER = "classification"
MAX_RESULTS = 1_000_000  # Per output. Each result is a Python object, far larger than its number.


def class_count(output: str, given: object, signature: Signature) -> int:
    """Checks the parameter before the model runs. 0 asks for the tensor as it is."""
    if type(given) is not int or given < 0:
        raise BadRequest(
            f"The parameter {PARAMETER} of output '{output[:100]}' is {repr(given)[:40]}; expected "
            "how many classes to return, as a whole number."
        )
    if given and (spec := signature.output(output)):
        _require_numbers(output, spec.datatype)
    return given


def classify(
    spec: Spec, outputs: dict[str, Tensor], counts: Mapping[str, int]
) -> dict[str, Tensor]:
    return {
        name: _top(spec.info, name, tensor, counts[name]) if counts.get(name) else tensor
        for name, tensor in outputs.items()
    }


def _top(info: ModelInfo, name: str, tensor: Tensor, count: int) -> Tensor:
    _require_numbers(name, datatype := NAMES[tensor.dtype])  # Rows of bytes may have become text.
    output = info.signature.output(name)
    batch = tensor.shape[:1] if _is_batch(output, tensor) else ()
    width = math.prod(tensor.shape[len(batch) :])
    rows, count = tensor.reshape(math.prod(batch), width), min(count, width)
    if len(rows) * count > MAX_RESULTS:
        raise TooLarge(
            f"Output '{name}' would have {len(rows) * count:,} classes in all; the limit is "
            f"{MAX_RESULTS:,}. Ask for fewer, or for the tensor itself."
        )
    if floats := datatype in FLOATS:
        rows = rows.astype(np.promote_types(rows.dtype, np.float32), copy=False)
    # `~` reverses the order of any integers, where `-` would overflow. NaN comes last.
    indices = np.argsort(-rows if floats else ~rows, axis=1, kind="stable")[:, :count]
    values = np.take_along_axis(rows, indices, axis=1).ravel().tolist()
    form = b"%f:%d" if floats else b"%d:%d"
    labels = _labels(info, output.name if output else name, width)
    classes = [
        form % (value, index) + _suffix(labels, index)
        for value, index in zip(values, indices.ravel().tolist(), strict=True)
    ]
    return strings(classes).reshape(*batch, count)


def _is_batch(output: TensorSpec | None, tensor: Tensor) -> bool:
    """Triton does not treat a first axis fixed at 1 as a batch, so clients expect a flat list."""
    shape = output.shape if output else None
    return tensor.ndim > 1 and not (shape and shape[0] == (1, 1))


def _labels(info: ModelInfo, name: str, width: int) -> tuple[str, ...]:
    """Labels that config.pbtxt gives to this output are used as they are. Any others must match the
    number of values, since shifted labels are worse than none."""
    if info.output_labels:
        return info.output_labels.get(name, ())
    labels = info.labels
    if metadata := info.classifier:
        labels = metadata.labels if name == metadata.output else ()
    return labels if len(labels) == width else ()


def _suffix(labels: tuple[str, ...], index: int) -> bytes:
    return b":" + labels[index].encode() if index < len(labels) and labels[index] else b""


def _require_numbers(output: str, datatype: str) -> None:
    if datatype not in FLOATS | INTEGERS:
        raise BadRequest(f"Output '{output}' is {datatype}, but {PARAMETER} needs numbers.")
