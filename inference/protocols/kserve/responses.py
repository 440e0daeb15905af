"""Writes the bodies of KServe's replies."""

from collections.abc import Iterable
from typing import Any

import msgspec

from inference.engine.datatypes import NAMES, Tensor
from inference.protocols.http import Response
from inference.protocols.kserve import binary_tensors, json_tensors
from registry.contract.specs import Spec

JSON_LENGTH = b"inference-header-content-length"

_encode = msgspec.json.Encoder().encode


def encode_reply(
    spec: Spec, request_id: str | None, outputs: Iterable[tuple[str, Tensor, bool]]
) -> Response:
    """Each output is a name, a tensor, and whether to send it as bytes."""
    entries, attachments = [], []
    for name, tensor, binary in outputs:
        datatype = NAMES[tensor.dtype]
        entry: dict[str, Any] = {"name": name, "datatype": datatype, "shape": tensor.shape}
        if binary:
            attachments.append(binary_tensors.encode(tensor))
            entry["parameters"] = {"binary_data_size": len(attachments[-1])}
        else:
            entry["data"] = json_tensors.encode(name, datatype, tensor)
        entries.append(entry)

    reply = {"model_name": spec.name, "model_version": str(spec.version), "outputs": entries}
    body = _encode(reply if request_id is None else {"id": request_id, **reply})
    if not attachments:
        return Response(body)
    headers = [(b"content-type", b"application/octet-stream"), (JSON_LENGTH, b"%d" % len(body))]
    return Response(b"".join([body, *attachments]), 200, headers)
