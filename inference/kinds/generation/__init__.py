"""Text generation. `generator` runs in the server, and `decoding` in a child for each model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from inference.kinds.generation import examples
from registry.contract.kinds import GENERATION, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from inference.engine.workload import Workload
    from registry.contract.serving import Settings
    from registry.contract.specs import ModelInfo, Spec
    from registry.tuning.records import TuningOptions


class GenerationKind(Kind):
    names = (GENERATION,)
    graphs = ("openvino_language_model", "openvino_text_embeddings_model")  # For vision.
    check_each_trial = False
    always_shared = True

    def owns(self, info: ModelInfo, settings: Settings | None) -> bool:
        return bool(info.generation)

    def routes(self, name: str, info: ModelInfo) -> str:
        return f"/v1/chat/completions, /v1/completions or /v2/models/{name}/generate"

    def example(self, info: ModelInfo) -> Example:
        return examples.CHAT if _chats(info) else examples.COMPLETION

    def panels(self, info: ModelInfo) -> list[Panel]:
        images = bool(info.generation and info.generation.takes_images)
        return [self.panel("Chat", "chat.js", "chatPanel", chat=_chats(info), images=images)]

    def recognizes(self, candidate: Candidate) -> bool:
        if candidate.source.path.endswith(".gguf"):
            return True
        if candidate.chosen_kind:
            return candidate.chosen_kind == GENERATION
        if candidate.runtime_reason:
            return False
        if candidate.has_graphs(self.graphs):
            return True
        # Exports for generation keep their cache inside, and take beam_idx to reorder it.
        inputs = {name for port in candidate.graph.inputs for name in port.names}
        return {"beam_idx", "input_ids"} <= inputs

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.generation.check import check_language_model

        return check_language_model(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.generation.generator import Generator

        return Generator(spec, host)

    def workload(self, spec: Spec, options: TuningOptions) -> Workload:
        from inference.kinds.generation.workload import PromptWorkload

        return PromptWorkload(spec, options)


def _chats(info: ModelInfo) -> bool:
    return bool(info.generation and info.generation.chat_template)


KIND = GenerationKind()
