"""Adapts a ModelInfer call to `dataplane.tensors.infer`."""

from collections.abc import Mapping
from typing import ClassVar

from tritonclient.grpc import service_pb2

from inference.dataplane.records import GRPC
from inference.dataplane.tensors import Exchange, InferRequest
from inference.engine.datatypes import NAMES, Tensor
from inference.protocols.grpc import wire
from inference.protocols.grpc.requests import ParsedRequest, decode_request
from inference.protocols.kserve import binary_tensors
from inference.protocols.kserve.classification import classify
from registry.contract.specs import Signature, Spec


class GrpcExchange(Exchange[bytes]):
    __slots__ = ("_request", "headers")

    API, METHOD, INTERFACE = "KServe", "ModelInfer", GRPC
    FINAL: ClassVar[bool | None] = None  # See `encode_reply`.

    def __init__(self, request: ParsedRequest, headers: Mapping[bytes, bytes]) -> None:
        self._request, self.headers = request, headers

    def slow_to_decode(self, signature: Signature) -> bool:
        return self._request.slow_to_decode

    def decode(self, signature: Signature) -> InferRequest:
        return decode_request(self._request, signature)

    def slow_to_encode(self) -> bool:
        return bool(self._request.classes)

    def encode(self, spec: Spec, outputs: dict[str, Tensor]) -> bytes:
        if classes := self._request.classes:
            outputs = classify(spec, outputs, classes)
        return encode_reply(spec, self._request.message.id, outputs, self.FINAL)


def encode_reply(
    spec: Spec, request_id: str, outputs: dict[str, Tensor], final: bool | None = None
) -> bytes:
    """`final` is None for a unary call. On a stream, it marks a request's last reply."""
    reply = service_pb2.ModelInferResponse(
        model_name=spec.name, model_version=str(spec.version), id=request_id
    )
    for name, tensor in outputs.items():
        reply.outputs.add(name=name, datatype=NAMES[tensor.dtype], shape=tensor.shape)
    if final is not None:
        reply.parameters["triton_final_response"].bool_param = final
    raw = map(binary_tensors.encode, outputs.values())
    return wire.join_response(reply.SerializeToString(), raw, streamed=final is not None)
