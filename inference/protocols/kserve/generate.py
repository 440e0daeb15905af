"""Triton's generate extension: one prompt, as it is, and its continuation."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from inference.dataplane import capabilities
from inference.dataplane.plane import DataPlane
from inference.dataplane.reply import Reply
from inference.engine.errors import BadRequest
from inference.engine.lifecycle.catalogue import Loaded, VersionSelector
from inference.kinds.generation.generation import Generation
from inference.protocols import bodies, http
from inference.protocols.consumer import ReplyConsumer, Stream, event
from inference.protocols.http import Response, json_response
from inference.protocols.sampling import SamplingBody
from registry.contract.specs import Grant, Spec


class GenerateBody(SamplingBody, kw_only=True):
    HARMLESS = SamplingBody.HARMLESS | {"stream"}  # The route decides.
    UNSUPPORTED = {
        **SamplingBody.UNSUPPORTED,
        "exclude_input_in_output": ((True,), "Use echo."),
        "logprobs": ((False,), "Use /v1/completions."),
        "sampling_parameters": (("",), "Put them in 'parameters', as an object."),
        "stop_words": (("", []), "Use stop."),
    }

    id: Annotated[str, Meta(max_length=1000)] = ""  # Every event repeats it.
    text_input: str
    echo: bool = False


def read(fields: dict[str, Any], ignored: list[str] | None = None) -> GenerateBody:
    body = GenerateBody.of(fields, ignored)
    if (body.n or 1) > 1:
        raise BadRequest("This route gives one answer. For several, call /v1/completions.", "n")
    return body


async def begin(
    borrowing: AbstractAsyncContextManager[Loaded], body: GenerateBody, reply: Reply
) -> tuple[Spec, Generation]:
    async with borrowing as servable:
        model = capabilities.language_model(servable)
        generation = await model.generate([body.text_input], body.sampling(model, echo=body.echo))
        reply.follow(generation)
        return model.spec, generation


async def generate(
    plane: DataPlane,
    request: http.Request,
    send: http.Send,
    grant: Grant | None,
    name: str,
    version: VersionSelector,
    stream: bool,
) -> None:
    fields = await bodies.read_object(request, plane.max_request_bytes)
    work = partial(_answer, plane, grant, name, version, fields, stream=stream)
    consumer = ReplyConsumer(work, partial(http.failure_response, request=request))
    await consumer({"type": "http"}, request.receive, send)


async def _answer(
    plane: DataPlane,
    grant: Grant | None,
    name: str,
    version: VersionSelector,
    fields: dict[str, Any],
    reply: Reply,
    *,
    stream: bool,
) -> Response | Stream:
    # Triton's clients put the parameters at either level.
    parameters = bodies.convert(fields.pop("parameters", None) or {}, dict, "parameters")
    body = read(fields | parameters, reply.ignored)
    borrowing = plane.borrow(grant, "KServe", stream, name, version, reply)
    spec, generation = await begin(borrowing, body, reply)
    head = {"model_name": name, "model_version": str(spec.version)}
    if body.id:
        head["id"] = body.id
    if stream:
        return Stream(_events(head, generation))
    texts = [piece.text async for pieces in generation for piece in pieces]
    return json_response(head | {"text_output": "".join(texts)})


async def _events(head: dict[str, str], generation: Generation) -> AsyncIterator[bytes]:
    async for pieces in generation:
        yield b"".join(event(head | {"text_output": piece.text}) for piece in pieces)
