"""Text to speech, with the folders that GenAI's pipeline takes: SpeechT5 and Kokoro."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from registry.contract.kinds import SPEECH, SPEECH_EXAMPLE, Example, Panel, speech_panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec


class SpeechKind(Kind):
    names = (SPEECH,)
    always_shared = True
    # SpeechT5's. Kokoro is a single graph, which is a tensor model unless its kind is set.
    graphs = (
        "openvino_encoder_model",
        "openvino_decoder_model",
        "openvino_postnet",
        "openvino_vocoder",
    )

    def summary(self, info: ModelInfo) -> str:
        voices = info.metadata["voices"]
        return f"Speaks texts, with the voices {', '.join(voices)}." if voices else "Speaks texts."

    def example(self, info: ModelInfo) -> Example:
        return SPEECH_EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        return [speech_panel(info.metadata["voices"])]

    def recognizes(self, candidate: Candidate) -> bool:
        is_piper = candidate.source.path.lower().endswith(".onnx")
        return super().recognizes(candidate) and not is_piper

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.speech.synthesizer import check_synthesizer

        return check_synthesizer(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.speech.speaker import Speaker

        return Speaker(spec, host)


KIND = SpeechKind()
