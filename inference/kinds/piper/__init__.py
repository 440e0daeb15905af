"""Piper's voices: a tensor model, with phonemes before it. They report the kind tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, TaskKind
from registry.contract.kinds import SPEECH, SPEECH_EXAMPLE, TENSOR, Example, Panel, speech_panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec


class PiperKind(TaskKind):
    task = "text-to-speech"
    groups = (SPEECH,)

    def summary(self, info: ModelInfo) -> str:
        count = len(info.metadata["speaker_id_map"]) or 1
        return f"Speaks texts, with {count} voice{'s' * (count > 1)}."

    def example(self, info: ModelInfo) -> Example:
        return SPEECH_EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        return [speech_panel(list(info.metadata["speaker_id_map"])), *super().panels(info)]

    def recognizes(self, candidate: Candidate) -> bool:
        from inference.kinds.piper.voice import INPUTS

        if candidate.chosen_kind not in (
            "",
            TENSOR,
            SPEECH,
        ) or not candidate.source.path.lower().endswith(".onnx"):
            return False
        return INPUTS <= {spec.name for spec in candidate.signature.inputs} <= {*INPUTS, "sid"}

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.piper.voice import check_voice

        return check_voice(self.task, candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.piper.voice import Voice

        return Voice(spec, host)


KIND = PiperKind()
