"""What the server and a Whisper model's process say to each other."""

from inference.engine.genai.messages import Message
from inference.engine.media.speech import TranscriptionOptions, TranscriptPart


class Decode(Message):
    file: bytes


class Window(Message):
    start: float  # In seconds.
    samples: bytes  # 16-bit mono.


class Decoded(Message):
    seconds: float
    windows: list[Window]


class Transcribe(Message):
    window: Window
    options: TranscriptionOptions


class Transcribed(Message):
    part: TranscriptPart
