"""What chat and plain completions share: the envelope around choices, whole or in chunks."""

import time
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Protocol

import msgspec

from inference.engine.errors import BadRequest
from inference.kinds.generation.generation import Generation
from inference.kinds.generation.messages import Delta, Json
from inference.protocols.consumer import Stream, event
from inference.protocols.http import Response, json_response
from inference.protocols.sampling import SamplingBody


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class AnswerBody(SamplingBody, kw_only=True):
    stream: bool = False
    stream_options: _StreamOptions = msgspec.field(default_factory=_StreamOptions)

    def __post_init__(self) -> None:
        if self.stream and (self.best_of or 1) > 1:
            raise BadRequest("'best_of' asks for beam search, which cannot stream.", "best_of")


class Choice(Protocol):
    """A whole choice is made of the same chunks that would be streamed, so the two agree."""

    def opening(self) -> list[Json]: ...
    def chunks(self, piece: Delta) -> list[Json]: ...
    def whole(self, chunks: list[Json]) -> Json: ...


async def deliver(
    body: AnswerBody,
    generation: Generation,
    new_choice: Callable[[int], Choice],
    *,
    model: str,
    prefix: str,
    objects: tuple[str, str],
) -> Response | Stream:
    """`objects` names the whole reply and a chunk."""
    choices = [new_choice(index) for index in range(generation.choices)]
    head = {
        "id": f"{prefix}-{uuid.uuid4().hex}",
        "object": objects[body.stream],
        "created": int(time.time()),
        "model": model,
    }
    if body.stream:
        return Stream(_events(head, choices, generation, bool(body.stream_options.include_usage)))
    gathered: list[list[Json]] = [[] for _ in choices]
    async for pieces in generation:
        for piece in pieces:
            gathered[piece.choice] += choices[piece.choice].chunks(piece)
    wholes = [choice.whole(chunks) for choice, chunks in zip(choices, gathered, strict=True)]
    return json_response(head | {"choices": wholes, "usage": _usage(generation)})


async def _events(
    head: Json, choices: Sequence[Choice], generation: Generation, with_usage: bool
) -> AsyncIterator[bytes]:
    if with_usage:
        head["usage"] = None
    yield b"".join(event(head | {"choices": [c]}) for choice in choices for c in choice.opening())
    async for pieces in generation:
        yield b"".join(
            event(head | {"choices": [chunk]})
            for piece in pieces
            for chunk in choices[piece.choice].chunks(piece)
        )
    usage = event(head | {"choices": [], "usage": _usage(generation)}) if with_usage else b""
    yield usage + b"data: [DONE]\n\n"


def _usage(generation: Generation) -> dict[str, Any]:
    prompt, completion = generation.prompt_tokens, generation.completion_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
