"""POST completions: prompts as they are, with no template."""

import math
from typing import Annotated, Any

from msgspec import Meta

from inference.dataplane.chat.answer import Event
from inference.dataplane.chat.request import ChatRequest
from inference.dataplane.chat.service import start_answer
from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Generates
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.http import Response
from inference.protocols.openai.answers import AnswerBody, respond
from inference.protocols.streams import Stream


class _CompletionBody(AnswerBody, kw_only=True):
    UNSUPPORTED = {**AnswerBody.UNSUPPORTED, "suffix": (("",), "")}

    prompt: str | Annotated[list[Any], Meta(min_length=1)]
    echo: bool = False
    logprobs: Annotated[int, Meta(ge=0)] | bool = False


class _TextChoice:
    def __init__(self, index: int, logprobs: bool) -> None:
        self._index = index
        self._logprobs = logprobs

    def first_chunks(self) -> list[Json]:
        return []

    def chunks(self, event: Event) -> list[Json]:
        chunk = {"index": self._index, "text": event.text, "finish_reason": event.finish_reason}
        return [chunk | {"logprobs": _logprobs(event) if self._logprobs else None}]

    def join_chunks(self, chunks: list[Json]) -> Json:
        lists = {
            key: [value for chunk in chunks for value in chunk["logprobs"][key]]
            for key in chunks[0]["logprobs"] or ()
        }
        return chunks[-1] | {"text": "".join(c["text"] for c in chunks), "logprobs": lists or None}


async def answer(model: Generates, fields: Json, context: RequestContext) -> Response | Stream:
    body = _CompletionBody.of(fields, context.unknown_fields)
    logprobs = body.logprobs is not False
    if body.logprobs > 1:
        raise BadRequest(
            "'logprobs' can be 1 at most: only the chosen token's probability is known.", "logprobs"
        )
    request = ChatRequest(_prompts(body), body.options(logprobs=logprobs, echo=body.echo))
    return await respond(
        body,
        await start_answer(model, request, context),
        lambda index: _TextChoice(index, logprobs),
        prefix="cmpl",
        objects=("text_completion", "text_completion"),
    )


def _prompts(body: _CompletionBody) -> list[str | list[int]]:
    single = isinstance(body.prompt, str) or isinstance(body.prompt[0], int)
    prompts = [body.prompt] if single else body.prompt
    return list(bodies.convert(prompts, list[str | list[int]], "prompt"))


def _logprobs(event: Event) -> Json:
    tokens = [entry.token.decode(errors="replace") for entry in event.logprobs]
    values = [entry.logprob for entry in event.logprobs]
    return {
        "tokens": tokens,
        "token_logprobs": values,
        "top_logprobs": [
            None if value is None or math.isnan(value) else {token: value}
            for token, value in zip(tokens, values, strict=True)
        ],
        "text_offset": [entry.offset for entry in event.logprobs],
    }
