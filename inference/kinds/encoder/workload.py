"""The texts that a tuning sends to an embedding or rerank model."""

from itertools import cycle, islice

from inference.engine.workload import PROSE, Answer, Workload
from inference.kinds.encoder.encoder import Embedder, Reranker, load_encoder
from registry.contract.specs import Spec
from registry.tuning.records import TuningOptions


class TextWorkload(Workload):
    """The words are short and common, so each is about one token."""

    model: Embedder | Reranker

    def __init__(self, spec: Spec, options: TuningOptions) -> None:
        self.model = load_encoder(spec)
        self._texts = [
            " ".join(islice(cycle(PROSE.split()), start, start + options.tokens))
            for start in range(self.samples)
        ]

    async def answer(self, index: int) -> Answer:
        texts = [self._texts[index]]
        if isinstance(self.model, Reranker):
            return [(await self.model.rerank("a boat", texts, truncate=True)).values]
        return [(await self.model.embed(texts, truncate=True)).values]
