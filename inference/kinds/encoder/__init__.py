"""Embedding and rerank models: a tensor model, with a tokenizer before it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from registry.contract.kinds import EMBEDDING, QUESTION, RERANK, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from inference.engine.workload import Workload
    from registry.contract.specs import ModelInfo, Signature, Source, Spec
    from registry.tuning.records import TuningOptions


_EMBED = Example(
    "/v1/embeddings",
    {"input": QUESTION},
    f'reply = client.embeddings.create(model=MODEL, input=["{QUESTION}"])\n'
    "print(reply.data[0].embedding[:5])",
    openai=True,
)
_RERANK = Example(
    "/v1/rerank",
    {"query": QUESTION, "documents": ["Trains leave every hour.", "Fish suits a dry white wine."]},
    'documents = ["Trains leave every hour.", "Fish suits white wine."]',
    fields=f'"query": "{QUESTION}", "documents": documents',
)


class EncoderKind(Kind):
    names = (EMBEDDING, RERANK)

    def example(self, info: ModelInfo) -> Example:
        return _RERANK if info.kind == RERANK else _EMBED

    def panels(self, info: ModelInfo) -> list[Panel]:
        if info.kind == RERANK:
            return [self.panel("Ranking", "ranking.js", "rerankPanel"), *super().panels(info)]
        return [self.panel("Similarity", "ranking.js", "embeddingPanel"), *super().panels(info)]

    def recognizes(self, candidate: Candidate) -> bool:
        from inference.kinds.encoder.metadata import detect_kind

        kind = candidate.chosen_kind or detect_kind(candidate.signature, candidate.source)
        return kind in self.names

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.encoder.check import check_encoder

        return check_encoder(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.encoder.encoder import load_encoder

        return load_encoder(spec, host)

    def workload(self, spec: Spec, options: TuningOptions) -> Workload:
        from inference.kinds.encoder.workload import TextWorkload

        return TextWorkload(spec, options)

    def text_length(self, signature: Signature, source: Source) -> int | None:
        from inference.kinds.encoder.metadata import detect_kind, read_metadata

        kind = source.settings.kind or detect_kind(signature, source)
        if kind not in self.names:
            return None
        return read_metadata(kind, signature, source)[0].context_length


KIND = EncoderKind()
