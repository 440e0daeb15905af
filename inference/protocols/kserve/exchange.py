"""Adapts a KServe REST inference request to `dataplane.tensors.infer`."""

from inference.engine.datatypes import Tensor
from inference.protocols.http import Response
from inference.protocols.http_exchange import HttpExchange
from inference.protocols.kserve.classification import classify
from inference.protocols.kserve.requests import KServeRequest, decode_request
from inference.protocols.kserve.responses import JSON_LENGTH, encode_reply
from registry.contract.specs import Signature, Spec


class InferExchange(HttpExchange):
    __slots__ = ("_decoded",)

    API, METHOD = "KServe", "ModelInfer"

    def _mostly_numeric_bytes(self) -> bool:
        length = self.headers.get(JSON_LENGTH, b"")
        if not (length.isdigit() and len(length) < 6):
            return False
        head = self.body[: int(length)]
        return b'"BYTES"' not in head and b"\\u00" not in head  # JSON can spell BYTES with escapes.

    def decode(self, signature: Signature) -> KServeRequest:
        self._decoded = decode_request(self.body, self.headers.get(JSON_LENGTH), signature)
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
