"""POST audio/speech."""

import asyncio
import re
import textwrap
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Speaks
from inference.engine.media.speech import Sound, SpeechRequest
from inference.protocols import bodies
from inference.protocols.streams import SSE, Stream, file_format

MAX_CHARACTERS = 4096  # As OpenAI's.
_SENTENCE_CHARACTERS = 400  # A model's memory grows with the square of a sentence's length.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St)\.)(?<!\bMrs\.)"  # Initials and titles end no sentence.
    r"""(?:(?<=[.!?…])|(?<=[.!?]["'”)]))\s+(?![a-z\s])|(?<=[\u3002\uff01\uff1f])|\n\s*\n"""
)
_CONTENT_TYPES = {"mp3": "mpeg", "opus": "ogg"}


class _NamedVoice(msgspec.Struct):
    id: str


class _SpeechBody(bodies.Body, kw_only=True):
    input: Annotated[str, Meta(max_length=MAX_CHARACTERS)]
    voice: str | _NamedVoice = ""
    speed: Annotated[float, Meta(ge=0.25, le=4)] = 1.0
    language: Annotated[str, Meta(max_length=20)] = ""
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    stream_format: Literal["audio", "sse"] = "audio"


async def answer(model: Speaks, fields: dict[str, Any], context: RequestContext) -> Stream:
    body = _SpeechBody.of(fields, context.unknown_fields)
    if not (sentences := split_sentences(body.input)):
        raise BadRequest("'input' has no words to speak.", "input")
    voice = body.voice if isinstance(body.voice, str) else body.voice.id
    sounds = model.speak(SpeechRequest(sentences, voice, body.speed, body.language), context)
    # The first sentence comes before the headers, so that most failures get their own status.
    pieces = _encoded(await anext(sounds), sounds, body.response_format)
    if body.stream_format == "sse":
        return Stream(_events(pieces), SSE)
    subtype = _CONTENT_TYPES.get(body.response_format, body.response_format)
    return Stream(([piece] async for piece in pieces), file_format(f"audio/{subtype}"))


def split_sentences(text: str) -> list[str]:
    sentences = (each for each in _SENTENCE_END.split(text) if any(map(str.isalnum, each)))
    return [
        piece for each in sentences for piece in textwrap.wrap(each.strip(), _SENTENCE_CHARACTERS)
    ]


async def _encoded(first: Sound, rest: AsyncIterator[Sound], layout: str) -> AsyncIterator[bytes]:
    def new_encoder() -> Any:
        from inference.engine.media.audio_encoding import AudioEncoder  # It loads FFmpeg.

        return AudioEncoder(layout)

    encoder = await asyncio.to_thread(new_encoder)
    yield await asyncio.to_thread(encoder.add, *first)
    async for sound in rest:
        yield await asyncio.to_thread(encoder.add, *sound)
    yield await asyncio.to_thread(encoder.finish)


async def _events(pieces: AsyncIterator[bytes]) -> AsyncIterator[Sequence[object]]:
    async for piece in pieces:
        if piece:
            yield [{"type": "speech.audio.delta", "audio": piece}]
    yield [{"type": "speech.audio.done"}]
