"""Writes the bodies of TF-Serving's predictions and metadata."""

import base64
import json
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from inference.engine.datatypes import FLOATS, NAMES, Tensor
from inference.engine.errors import BadRequest
from inference.protocols import json_limits
from registry.contract.specs import Spec, TensorSpec

# The other datatypes have KServe's name, after `DT_`.
_DTYPES = {"FP16": "HALF", "BF16": "BFLOAT16", "FP32": "FLOAT", "FP64": "DOUBLE", "BYTES": "STRING"}


def encode_reply(outputs: dict[str, Tensor], *, by_row: bool) -> bytes:
    if by_row:
        _require_rows(outputs)
    columns = {name: _nested(name, tensor) for name, tensor in outputs.items()}
    content: Any = columns
    if len(columns) == 1:
        (content,) = columns.values()
    elif by_row:
        rows = zip(*columns.values(), strict=True)
        content = [dict(zip(columns, row, strict=True)) for row in rows]
    reply = {"predictions" if by_row else "outputs": content}
    body = msgspec.json.encode(reply)
    if b"null" in body and not all(map(_is_finite, outputs.values())):
        return json.dumps(reply).encode()  # Unlike msgspec, `json` writes NaN and Infinity.
    return body


def _require_rows(outputs: dict[str, Tensor]) -> None:
    lengths = {tensor.shape[:1] for tensor in outputs.values()}
    if len(lengths) > 1 or () in lengths:
        shapes = ", ".join(f"'{name}' {list(tensor.shape)}" for name, tensor in outputs.items())
        raise BadRequest(
            f"The outputs do not share a first axis, so they make no rows: {shapes}. Send "
            "'inputs' in place of 'instances'."
        )


def _nested(name: str, tensor: Tensor) -> Any:
    json_limits.check_output(name, tensor)
    if not tensor.dtype.hasobject:
        return tensor.tolist()
    items = (_string(value, binary=name.endswith("_bytes")) for value in tensor.flat)
    return np.fromiter(items, object, tensor.size).reshape(tensor.shape).tolist()


def _string(value: bytes, *, binary: bool) -> str | dict[str, str]:
    if not binary:
        with suppress(UnicodeDecodeError):
            return value.decode()
    return {"b64": base64.b64encode(value).decode()}


def _is_finite(tensor: Tensor) -> bool:
    return NAMES[tensor.dtype] not in FLOATS or bool(np.isfinite(tensor).all())


def model_metadata(spec: Spec) -> dict[str, Any]:
    """As protobuf writes it in JSON, where 64-bit numbers are strings."""
    signature = spec.info.signature
    definition = {
        "inputs": {tensor.name: _tensor_info(tensor) for tensor in signature.inputs},
        "outputs": {tensor.name: _tensor_info(tensor) for tensor in signature.outputs},
        "methodName": "",
    }
    return {
        "modelSpec": {"name": spec.name, "signatureName": "", "version": str(spec.version)},
        "metadata": {
            "signature_def": {
                "@type": "type.googleapis.com/tensorflow.serving.SignatureDefMap",
                "signatureDef": {"serving_default": definition},
            }
        },
    }


def _tensor_info(spec: TensorSpec) -> dict[str, Any]:
    sizes = [{"size": str(size.low if size.fixed else -1), "name": ""} for size in spec.shape or ()]
    return {
        "dtype": f"DT_{_DTYPES.get(spec.datatype, spec.datatype)}",
        "tensorShape": {"dim": sizes, "unknownRank": spec.shape is None},
        "name": spec.name,
    }
