"""Speech to text, with Whisper."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from registry.contract.kinds import TRANSCRIPTION, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec

_EXAMPLE = Example(
    "/v1/audio/transcriptions",
    {},
    'with open("speech.mp3", "rb") as file:\n'
    "    print(client.audio.transcriptions.create(model=MODEL, file=file).text)",
    openai=True,
    upload="speech.mp3",
)


class TranscriptionKind(Kind):
    names = (TRANSCRIPTION,)
    always_shared = True
    graphs = ("openvino_encoder_model", "openvino_decoder_model")

    def summary(self, info: ModelInfo) -> str:
        if (count := len(info.metadata["languages"])) > 1:
            return f"Transcribes speech in {count} languages, and translates it into English."
        return "Transcribes English speech."

    def example(self, info: ModelInfo) -> Example:
        return _EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        languages = info.metadata["languages"]
        return [self.panel("Transcript", "transcript.js", "transcriptPanel", languages=languages)]

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.transcription.whisper import check_whisper

        return check_whisper(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.transcription.transcriber import Transcriber

        return Transcriber(spec, host)


KIND = TranscriptionKind()
