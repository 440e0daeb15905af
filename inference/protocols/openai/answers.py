"""What chat and plain completions share: the envelope around choices, whole or in chunks."""

import time
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Protocol

import msgspec

from inference.dataplane.chat.answer import Answer, Event
from inference.engine.errors import BadRequest
from inference.engine.text.types import Json
from inference.protocols.http import Response, json_response
from inference.protocols.sampling import SamplingBody
from inference.protocols.streams import SSE, Stream


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class AnswerBody(SamplingBody, kw_only=True):
    stream: bool = False
    stream_options: _StreamOptions = msgspec.field(default_factory=_StreamOptions)

    def __post_init__(self) -> None:
        if self.stream and (self.best_of or 1) > 1:
            raise BadRequest("'best_of' asks for beam search, which cannot stream.", "best_of")


class Choice(Protocol):
    """A non-streamed choice is assembled from the streamed chunks, so the two always agree."""

    def first_chunks(self) -> list[Json]: ...
    def chunks(self, event: Event) -> list[Json]: ...
    def join_chunks(self, chunks: list[Json]) -> Json: ...


async def respond(
    body: AnswerBody,
    answer: Answer,
    new_choice: Callable[[int], Choice],
    *,
    prefix: str,
    objects: tuple[str, str],
) -> Response | Stream:
    """`prefix` starts the id. `objects` holds the `object` field of a response and of a chunk."""
    choices = [new_choice(index) for index in range(answer.choices)]
    head = {
        "id": f"{prefix}-{uuid.uuid4().hex}",
        "object": objects[body.stream],
        "created": int(time.time()),
        "model": answer.spec.name,
    }
    if body.stream:
        chunks = _chunks(head, choices, answer, bool(body.stream_options.include_usage))
        return Stream(chunks, SSE, ending=b"data: [DONE]\n\n")
    gathered: list[list[Json]] = [[] for _ in choices]
    async for events in answer:
        for event in events:
            gathered[event.choice] += choices[event.choice].chunks(event)
    joined = [choice.join_chunks(own) for choice, own in zip(choices, gathered, strict=True)]
    return json_response(head | {"choices": joined, "usage": _usage(answer)})


async def _chunks(
    head: Json, choices: Sequence[Choice], answer: Answer, with_usage: bool
) -> AsyncIterator[list[Json]]:
    if with_usage:
        head["usage"] = None
    yield [head | {"choices": [chunk]} for choice in choices for chunk in choice.first_chunks()]
    async for events in answer:
        yield [
            head | {"choices": [chunk]}
            for event in events
            for chunk in choices[event.choice].chunks(event)
        ]
    if with_usage:
        yield [head | {"choices": [], "usage": _usage(answer)}]


def _usage(answer: Answer) -> dict[str, Any]:
    prompt, completion = answer.prompt_tokens, answer.completion_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
