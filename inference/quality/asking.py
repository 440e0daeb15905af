"""Sends a request straight to a servable, so that no metric or log counts it."""

import asyncio
import time
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from inference.dataplane import capabilities
from inference.dataplane.chat.request import ChatRequest, SamplingOptions
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.engine.datatypes import DTYPES, Tensor, strings
from inference.engine.errors import BadRequest
from inference.engine.execution.validation import select_outputs
from inference.engine.interfaces import Generates, Loaded, TakesTensors, Transcribes
from inference.engine.media.base64_files import from_base64
from inference.engine.media.encoded import decode_text_output
from inference.protocols.huggingface import routes as huggingface
from inference.protocols.kserve.requests import decode_request
from inference.protocols.openai.routes import ENDPOINTS
from inference.protocols.streams import Stream
from inference.quality.answers.base import Answer
from inference.quality.answers.numbers import of_tensors
from inference.quality.answers.texts import Generated
from inference.quality.replies import ALWAYS_READABLE, read_reply
from registry.contract import examples
from registry.contract.examples import Body
from registry.contract.specs import Signature

MAX_TOKENS = 128  # Unless a request asks for fewer.
_GREEDY = {"temperature": 0, "n": 1, "best_of": 1}


class Asked(NamedTuple):
    answer: Answer | None  # None for speech and images, of which no two are alike.
    seconds: float


async def ask(model: Loaded, body: Body, *, expects_class: bool = False) -> Asked:
    """Raises `ServingError`. Call it in a task of its own, which holds the request's quotas."""
    if body.route == examples.INFER:
        signature = capabilities.require(model, TakesTensors).signature
        tensors, wanted = await asyncio.to_thread(_decode, body, signature)
        return await ask_tensors(model, tensors, wanted, expects_class=expects_class)
    started = time.perf_counter()
    with RequestContext() as context:
        answer: Answer | None = None
        if body.chat or body.route in (examples.CHAT, examples.COMPLETIONS):
            answer = await _generate(capabilities.require(model, Generates), body, context)
            return Asked(answer, time.perf_counter() - started)
        reply = await _call(model, body.route, _readable(body), context)
        seconds = time.perf_counter() - started
    if body.route in ALWAYS_READABLE or isinstance(model, Transcribes):
        answer = await asyncio.to_thread(read_reply, body.route, reply, model)
    return Asked(answer, seconds)


async def ask_tensors(
    model: Loaded,
    tensors: dict[str, Tensor],
    wanted: Collection[str],
    *,
    expects_class: bool = False,
) -> Asked:
    servable, started = capabilities.require(model, TakesTensors), time.perf_counter()
    chosen = select_outputs(servable.signature, wanted)
    results = await servable.submit(tensors)
    seconds = time.perf_counter() - started

    def read() -> Answer:
        outputs = {
            name: decode_text_output(name, results[at]).copy() for name, at in chosen.items()
        }
        return of_tensors(outputs, model.spec.info, expects_class=expects_class)

    return Asked(await asyncio.to_thread(read), seconds)


def _decode(body: Body, signature: Signature) -> tuple[dict[str, Tensor], list[str]]:
    if body.tensors:
        return {each.name: _tensor(each) for each in body.tensors}, []
    request = decode_request(msgspec.json.encode(body.fields), None, signature)
    return request.tensors, list(request.outputs)


def _tensor(stored: examples.Tensor) -> Tensor:
    if isinstance(stored.values, list):
        return strings(stored.values).reshape(stored.shape)
    tensor: Tensor = stored.values.read().astype(DTYPES[stored.datatype])
    return tensor.reshape(stored.shape)


def _readable(body: Body) -> dict[str, Any]:
    fields = {name: value for name, value in body.fields.items() if name != "stream"}
    if body.route in (examples.TRANSCRIPTIONS, "audio/translations"):
        fields = {name: fields[name] for name in ("file", "language", "prompt") if name in fields}
        if isinstance(file := fields.get("file"), str):
            try:
                fields["file"] = from_base64(file)
            except ValueError:
                raise BadRequest("'file' is not base64.", "file") from None
    return fields


async def _call(
    model: Loaded, route: str, fields: dict[str, Any], context: RequestContext
) -> bytes:
    if route == examples.TASK:
        return (await huggingface.answer(model, fields, context)).body
    if not (endpoint := ENDPOINTS.get(route)):
        raise BadRequest(f"A request to {route} cannot be sent again.")
    reply = await endpoint.handler(
        capabilities.require(model, endpoint.capability), fields, context
    )
    if not isinstance(reply, Stream):
        return reply.body
    async for _ in reply.events:
        pass
    return b""


async def _generate(model: Generates, body: Body, context: RequestContext) -> Generated:
    most = min(MAX_TOKENS, model.spec.source.settings.max_tokens_limit or MAX_TOKENS)
    if body.chat:
        request = msgspec.convert(body.chat, ChatRequest)
        given = request.sampling.given
        greedy = given | _GREEDY | {"max_tokens": min(given.get("max_tokens") or most, most)}
        answer = await start_answer(
            model, ChatRequest(request.input, SamplingOptions(greedy)), context
        )
        text = "".join([e.text async for events in answer for e in events if not e.choice])
    else:
        fields = {k: v for k, v in body.fields.items() if not k.startswith("stream")} | _GREEDY
        if not fields.keys() & {"max_tokens", "max_completion_tokens"}:
            fields["max_tokens"] = most
        choice = msgspec.json.decode(await _call(model, body.route, fields, context))["choices"][0]
        message = choice.get("message", {})
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        parts = [choice.get("text") or message.get("content") or ""]
        text = "\n".join(parts + [f"{call['name']} {call['arguments']}" for call in calls]).strip()
    (tokens,), _ = await model.tokenize([text], False)
    return Generated(text, tokens)
