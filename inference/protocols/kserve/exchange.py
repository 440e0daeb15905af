"""Adapts a KServe REST inference request to `dataplane.tensors.infer`."""

from collections.abc import Iterable
from typing import Any

import msgspec

from inference.engine.datatypes import NAMES, Tensor
from inference.protocols.http import Response
from inference.protocols.http_exchange import HttpExchange
from inference.protocols.kserve import binary_tensors, json_tensors
from inference.protocols.kserve.classification import classify
from inference.protocols.kserve.requests import KServeRequest, decode_request
from registry.contract.specs import Signature, Spec

_JSON_LENGTH = b"inference-header-content-length"

_encode = msgspec.json.Encoder().encode


class InferExchange(HttpExchange):
    __slots__ = ("_decoded",)

    API, METHOD = "KServe", "ModelInfer"

    def _mostly_numeric_bytes(self) -> bool:
        length = self.headers.get(_JSON_LENGTH, b"")
        if not (length.isdigit() and len(length) < 6):
            return False
        head = self.body[: int(length)]
        return b'"BYTES"' not in head and b"\\u00" not in head  # JSON can spell BYTES with escapes.

    def decode(self, signature: Signature) -> KServeRequest:
        self._decoded = decode_request(self.body, self.headers.get(_JSON_LENGTH), signature)
        return self._decoded

    def slow_to_encode(self) -> bool:
        return bool(self._decoded.classes)

    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> Response:
        decoded, entries = self._decoded, []
        if decoded.classes:
            outputs = classify(spec, outputs, decoded.classes)
        for name, tensor in outputs.items():
            entries.append((name, tensor, decoded.outputs.get(name, decoded.binary_output)))
        return self.compressed(encode_reply(spec, decoded.id, entries))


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
    headers = [(b"content-type", b"application/octet-stream"), (_JSON_LENGTH, b"%d" % len(body))]
    return Response(b"".join([body, *attachments]), 200, headers)
