"""POST /api/chat and /api/generate."""

import time
from collections.abc import AsyncIterator, Callable

from inference.dataplane.chat.blocks import Block, Blocks
from inference.dataplane.chat.request import ChatRequest
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.engine.interfaces import Generates
from inference.engine.text.types import Json
from inference.protocols.http import Response, json_response
from inference.protocols.ollama.models import tagged, timestamp
from inference.protocols.ollama.request import ChatBody, GenerateBody
from inference.protocols.streams import NDJSON, Stream

# Makes a route's own fields from content, reasoning and calls.
Fields = Callable[[str, str, list[Block]], Json]


async def chat(model: Generates, fields: Json, context: RequestContext) -> Response | Stream:
    body = ChatBody.of(fields, context.unknown_fields)
    request = body.request(context.unknown_fields) if body.messages else None
    return await _respond(model, request, context, _message, stream=body.stream)


async def generate(model: Generates, fields: Json, context: RequestContext) -> Response | Stream:
    body = GenerateBody.of(fields, context.unknown_fields)
    request = body.request(context.unknown_fields, has_template=bool(model.metadata.chat_template))
    asked = request if body.prompt or body.images else None
    return await _respond(model, asked, context, _response, stream=body.stream)


async def _respond(
    model: Generates,
    request: ChatRequest | None,
    context: RequestContext,
    own: Fields,
    *,
    stream: bool,
) -> Response | Stream:
    def line(*parts: Block) -> Json:
        parts = tuple(each.readable() for each in parts)
        content, reasoning = (
            "".join(each.text for each in parts if each.kind == kind)
            for kind in ("content", "reasoning")
        )
        head = {"model": tagged(model.spec.name), "created_at": timestamp(time.time())}
        calls = [each for each in parts if each.kind == "call"]
        return head | own(content, reasoning, calls) | {"done": False}

    if request is None:  # Ollama's clients send no input in order to have the model loaded.
        return json_response(line() | {"done": True, "done_reason": "load"})
    started = time.monotonic_ns()
    blocks = Blocks(await start_answer(model, request, context))
    ending: Json = {}

    async def lines() -> AsyncIterator[list[Json]]:
        first_token = 0
        async for changes in blocks.changes():
            first_token = first_token or time.monotonic_ns()
            # Ollama sends a call whole.
            yield [
                line(block if block.kind == "call" else Block(0, block.kind, pieces=[text]))
                for step, block, text in changes
                if step == ("end" if block.kind == "call" else "add")
            ]
        ending.update(_ending(blocks, started, first_token))
        yield [line() | ending]

    if stream:
        return Stream(lines(), NDJSON)
    async for _ in lines():
        pass
    return json_response(line(*blocks.all) | ending)


def _ending(blocks: Blocks, started: int, first_token: int) -> Json:
    now = time.monotonic_ns()
    return {
        "done": True,
        "done_reason": "length" if blocks.finish_reason == "length" else "stop",
        "total_duration": now - started,
        "load_duration": 0,
        "prompt_eval_count": blocks.answer.prompt_tokens,
        "prompt_eval_duration": first_token - started,
        "eval_count": blocks.answer.completion_tokens,
        "eval_duration": now - first_token,
    }


def _message(content: str, reasoning: str, calls: list[Block]) -> Json:
    written = [
        {"id": f"call_{each.id}", "function": {"name": each.name, "arguments": each.arguments}}
        for each in calls
    ]
    extras = {
        key: value for key, value in [("thinking", reasoning), ("tool_calls", written)] if value
    }
    return {"message": {"role": "assistant", "content": content, **extras}}


def _response(content: str, reasoning: str, _calls: list[Block]) -> Json:
    return {"response": content} | ({"thinking": reasoning} if reasoning else {})
