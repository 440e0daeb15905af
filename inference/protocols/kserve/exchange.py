"""A KServe inference request, as the shared tensor path sees it."""

from inference.engine.datatypes import Tensor
from inference.protocols.http import Response
from inference.protocols.http_exchange import HttpExchange
from inference.protocols.kserve.classification import classify
from inference.protocols.kserve.requests import KServeRequest, decode_request
from inference.protocols.kserve.responses import encode_reply
from registry.contract.specs import Signature, Spec

_JSON_LENGTH = b"inference-header-content-length"


class InferExchange(HttpExchange):
    __slots__ = ("_asked",)

    API, METHOD = "KServe", "ModelInfer"

    def _mostly_numeric_bytes(self) -> bool:
        length = self.headers.get(_JSON_LENGTH, b"")
        if not (length.isdigit() and len(length) < 6):
            return False
        head = self.body[: int(length)]
        return b'"BYTES"' not in head and b"\\u00" not in head  # JSON can spell it in escapes.

    def decode(self, signature: Signature) -> KServeRequest:
        self._asked = decode_request(self.body, self.headers.get(_JSON_LENGTH), signature)
        return self._asked

    def slow_to_encode(self) -> bool:
        return bool(self._asked.classes)

    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> Response:
        asked, entries = self._asked, []
        if asked.classes:
            outputs = classify(spec, outputs, asked.classes)
        for name, tensor in outputs.items():
            entries.append((name, tensor, asked.outputs.get(name, asked.binary_output)))
        return encode_reply(spec, asked.id, entries, self.reply_encoding())
