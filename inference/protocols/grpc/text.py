"""A language model behind ModelInfer and ModelStreamInfer, with Triton's names for its tensors."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.dataplane.plane import DataPlane
from inference.dataplane.records import GRPC, STREAM, UNARY, RequestRecord
from inference.engine.datatypes import Tensor, strings
from inference.engine.errors import InvalidInput, TooLarge
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import bodies, json_limits, json_text
from inference.protocols.grpc.calls import Call
from inference.protocols.grpc.exchange import encode_reply
from inference.protocols.grpc.requests import ParsedRequest, decode_tensors, parameter_values
from inference.protocols.kserve.generate import GenerateBody
from registry.contract.limits import TEXT_BYTES
from registry.contract.specs import Signature, Spec

OUTPUT = "text_output"
_FOR_TRITON = ("priority", "timeout", "triton_enable_empty_final_response")  # Clients add these.

Write = Callable[[bytes], Awaitable[None]]


async def answer(
    plane: DataPlane,
    call: Call,
    request: ParsedRequest,
    spec: Spec,
    selector: VersionSelector,
    write: Write | None,
) -> bytes:
    """Returns the last reply. On a stream, the earlier replies go to `write`."""
    grant = plane.admit(call, spec.name)
    if request.size > TEXT_BYTES.value:
        raise TooLarge(f"A text request may have at most {TEXT_BYTES} bytes.")
    if request.slow_to_decode:
        fields = await asyncio.to_thread(_fields, request, spec.info.signature)
    else:
        fields = _fields(request, spec.info.signature)
    write_part = write if bodies.convert(fields.pop("stream", True), bool, "stream") else None
    body, last = GenerateBody.of(fields), True if write else None

    def encoded(text: str, final: bool | None) -> bytes:
        return encode_reply(spec, request.message.id, {OUTPUT: strings([text.encode()])}, final)

    method = STREAM if write_part else UNARY
    record = RequestRecord("KServe", method, GRPC, spec.name, selector, grant)
    with RequestContext() as context:
        async with plane.borrow(record, context) as servable:
            answer = await start_answer(servable, body.request(), context)
        spec, text = answer.spec, ""
        async for events in answer:
            text += "".join(event.text for event in events)
            if write_part and text and not answer.finished:
                context.count_events(1)
                await write_part(encoded(text, False))
                text = ""
        if write_part:
            context.count_events(1)
        return encoded(text, last)


def _fields(request: ParsedRequest, signature: Signature) -> dict[str, Any]:
    """Converts the request to the fields of a `generate` body. Triton's backends take sampling
    options as separate inputs, as JSON in one input, or as request parameters."""
    message = request.message
    for output in message.outputs:
        if output.name != OUTPUT:
            raise InvalidInput(f"There is no output '{output.name[:100]}'. Ask for '{OUTPUT}'.")
    tensors = decode_tensors(request, signature)
    fields = {name: _value(name, tensor) for name, tensor in tensors.items()}
    if "exclude_input_in_output" in fields:
        fields["echo"] = not fields.pop("exclude_input_in_output")
    if text := bodies.convert(fields.pop("sampling_parameters", ""), str, "sampling_parameters"):
        json_limits.check(text.encode())
        try:
            fields |= json_text.decode(text.encode(), dict)
        except msgspec.DecodeError:
            raise InvalidInput("Input 'sampling_parameters' must hold a JSON object.") from None
    fields |= {
        k: v for k, v in parameter_values(message.parameters).items() if k not in _FOR_TRITON
    }
    # `GenerateBody` limits the id, since every reply repeats it.
    return fields | {"id": message.id}


def _value(name: str, tensor: Tensor) -> Any:
    if tensor.size != 1 and (name != "stop" or tensor.size > 1000):
        raise InvalidInput(f"Input '{name}' has {tensor.size} values; expected one.")
    try:
        values = [v.decode() if isinstance(v, bytes) else v for v in tensor.ravel().tolist()]
    except UnicodeError:
        raise InvalidInput(f"Input '{name}' is not UTF-8 text.") from None
    return values if name == "stop" else values[0]
