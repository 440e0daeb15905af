"""What speech models are asked and what they answer, in no protocol's terms."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import msgspec

from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest

# Clients send these whatever the model, so they all stand for its default voice.
_OPENAI_VOICES = (
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
)


class TranscriptionOptions(msgspec.Struct, frozen=True, kw_only=True):
    language: str = ""  # Empty asks the model to detect it.
    prompt: str = ""
    translate: bool = False  # Into English.
    temperature: float = 0.0
    segments: bool = False  # These two ask for timestamps.
    words: bool = False


class Span(msgspec.Struct, array_like=True):
    text: str
    start: float  # In seconds.
    end: float


class TranscriptPart(msgspec.Struct):
    """What was said in up to 30 seconds of the audio."""

    text: str
    language: str
    tokens: int
    segments: list[Span]
    words: list[Span]


class Transcription(NamedTuple):
    seconds: float
    parts: AsyncIterator[TranscriptPart]


class SpeechRequest(NamedTuple):
    sentences: Sequence[str]
    voice: str = ""
    speed: float = 1.0
    language: str = ""  # Only for a model that speaks several.


class Sound(NamedTuple):
    samples: Tensor  # From -1 to 1.
    rate: int


def choose_voice(asked: str, voices: Sequence[str], default: str) -> str:
    """One of `voices`, or an empty text if the model has only one, unnamed."""
    for name in voices:
        if name.lower() == asked.lower():
            return name
    if asked.lower() in ("", "default", *_OPENAI_VOICES):
        return default or next(iter(voices), "")
    own = f"one of {', '.join(voices[:100])}, or " if voices else ""
    raise BadRequest(f"This model has no voice '{asked[:50]}'. Send {own}'default'.", "voice")
