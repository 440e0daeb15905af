"""A loaded text-to-speech model, as the server sees it."""

from collections.abc import AsyncIterator
from contextlib import ExitStack

import numpy as np

from inference.engine.genai.messages import Message
from inference.engine.genai.model import WorkerModel
from inference.engine.interfaces import Speaks
from inference.engine.kind import Host
from inference.engine.media.speech import Sound, SpeechRequest, choose_voice
from registry.contract.specs import Spec


class Speak(Message):
    sentence: str
    voice: str
    speed: float
    language: str


class Spoken(Message):
    samples: bytes  # FP32.
    rate: int


class Speaker(WorkerModel, Speaks):
    def __init__(self, spec: Spec, host: Host) -> None:
        super().__init__(spec, host, f"{__package__}.synthesizer")

    async def speak(self, request: SpeechRequest, held: ExitStack) -> AsyncIterator[Sound]:
        voices, default = self.spec.info.metadata["voices"], self.spec.source.settings.default_voice
        voice = choose_voice(request.voice, voices, default)
        self.admit(held)
        for index, sentence in enumerate(request.sentences):
            speak = Speak(sentence, voice, request.speed, request.language)
            spoken = await self.call(speak, Spoken, first=not index)
            yield Sound(np.frombuffer(spoken.samples, np.float32), spoken.rate)
