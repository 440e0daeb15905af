"""The unary ModelInfer call. It hands a request to the tensor path or to the text path."""

from inference.dataplane import tensors
from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine import quotas
from inference.engine.errors import ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.grpc import requests, text
from inference.protocols.grpc.calls import Call, Message
from inference.protocols.grpc.exchange import GrpcExchange
from registry.contract import scopes
from registry.contract.specs import Spec


async def infer(plane: DataPlane, call: Call) -> bytes:
    plane.authorizer.check(call, scopes.CAN_INFER)
    data = await call.read_only_message(plane.max_request_bytes)
    if len(data) > quotas.UNCOUNTED_BYTES:
        quotas.reserve(len(data))
    request = await requests.receive(data)
    name, selector = target(request.message)
    if spec := language_model(plane, name, selector):
        return await text.answer(plane, call, request, spec, selector, None)
    return await tensors.infer(plane, GrpcExchange(request, call.headers), name, selector)


def target(message: Message) -> tuple[str, VersionSelector]:
    version = message.model_version
    return message.model_name, parse_selector(version) if version else None


def language_model(plane: DataPlane, name: str, selector: VersionSelector) -> Spec | None:
    try:
        spec = plane.pool.catalogue.describe(name, selector)
    except ServingError:
        return None  # The tensor path checks the caller's key, and then raises this error again.
    return spec if spec.info.generation else None
