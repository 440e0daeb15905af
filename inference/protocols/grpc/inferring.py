"""ModelInfer, and what it shares with ModelStreamInfer: the way to each kind of model."""

import grpc

from inference.dataplane import quotas, tensors
from inference.dataplane.plane import Desk
from inference.dataplane.selectors import parse_choice
from inference.engine.errors import BadRequest, ServingError
from inference.engine.lifecycle.catalogue import Choice
from inference.protocols.grpc import requests, text
from inference.protocols.grpc.calls import Context, Message, Peer, fail
from inference.protocols.grpc.exchange import GrpcExchange
from registry.contract import scopes
from registry.contract.serving import GENERATION
from registry.contract.specs import Spec


async def infer(desk: Desk, _: object, context: Context) -> bytes:
    try:
        desk.gate.check(peer := Peer(context), scopes.CAN_INFER)
        if (data := await context.read()) is grpc.aio.EOF:
            raise BadRequest("The call has no request message.")
        if len(data) > quotas.UNCOUNTED_BYTES:
            quotas.BODIES.take_for_task(len(data))
        request = await requests.receive(data, desk.max_request_bytes)
        name, choice = target(request.message)
        if spec := language_model(desk, name, choice):
            return await text.answer(desk, peer, request, spec, choice, None)
        return await tensors.infer(desk, GrpcExchange(request, peer.headers), name, choice)
    except Exception as error:
        return fail(context, error)


def target(message: Message) -> tuple[str, Choice]:
    version = message.model_version
    return message.model_name, parse_choice(version) if version else None


def language_model(desk: Desk, name: str, choice: Choice) -> Spec | None:
    try:
        spec = desk.pool.catalogue.describe(name, choice)
    except ServingError:
        return None  # The tensor path checks the caller's key, and then says why.
    return spec if spec.findings.kind == GENERATION else None
