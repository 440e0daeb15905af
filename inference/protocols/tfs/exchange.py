"""A TF-Serving predict request, as the shared tensor path sees it."""

from inference.dataplane.tensors import InferRequest
from inference.engine.datatypes import Tensor
from inference.protocols import compression
from inference.protocols.http import JSON, Response
from inference.protocols.http_exchange import HttpExchange
from inference.protocols.tfs.requests import decode_request
from inference.protocols.tfs.responses import encode_reply
from registry.contract.specs import Signature, Spec


class PredictExchange(HttpExchange):
    __slots__ = ("_by_row",)

    API, METHOD = "TensorFlowServing", "Predict"

    def decode(self, signature: Signature) -> InferRequest:
        decoded = decode_request(self.body, signature)
        self._by_row = decoded.by_row
        return decoded

    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> Response:
        body = encode_reply(outputs, by_row=self._by_row)
        if encoding := self.reply_encoding():
            headers = [*JSON, (b"content-encoding", encoding)]
            return Response(compression.compress(body, encoding), 200, headers)
        return Response(body)
