"""A loaded embedding or rerank model. It still answers tensor requests, through the same queue."""

import asyncio

import numpy as np

from inference.engine.errors import BadRequest
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Embeds, Encoded, Reranks, Tokenizes
from inference.engine.kind import NO_HOST, Host
from inference.engine.scores import unit_length
from inference.engine.side_files import SideFiles
from inference.engine.text.batches import Head, TokenBatches
from inference.engine.text.texts import Row, Texts
from inference.kinds.encoder import heads
from inference.kinds.encoder.metadata import from_ovms_graph
from registry.contract.kinds import RERANK
from registry.contract.specs import Spec

MAX_PASSAGES = 10_000  # For a model that sets no max_allowed_chunks.


class Encoder(Servable, Tokenizes):
    _head: Head

    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        assert spec.info.encoder
        self.metadata = metadata = spec.info.encoder
        files = SideFiles(spec.source)
        self._texts = Texts(files.tokenizer(), metadata.context_length, metadata.lower_case)
        self._pad_id = files.json("config.json").get("pad_token_id") or 0
        super().__init__(spec, host)
        self._batches = TokenBatches(spec, metadata.output, metadata.context_length, self._pad_id)

    async def tokenize(self, texts: list[str], special: bool) -> tuple[list[list[int]], int]:
        return await asyncio.to_thread(self._texts.tokenize, texts, special), self._pad_id

    def _truncates(self, asked: bool | None) -> bool:
        return self.spec.source.settings.truncate if asked is None else asked

    async def _encode(self, rows: list[Row]) -> Encoded:
        values = await self._batches.run(self, rows, self._head)
        return Encoded(values, sum(len(row.ids) for row in rows))


class Embedder(Encoder, Embeds):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        assert spec.info.encoder
        self._head = heads.EmbeddingHead(spec.info.encoder, SideFiles(spec.source))
        super().__init__(spec, host)

    async def embed(
        self, texts: list[str], *, truncate: bool | None = None, dimensions: int | None = None
    ) -> Encoded:
        if dimensions and dimensions > self.metadata.dimensions:
            raise BadRequest(
                f"dimensions is {dimensions}, but this model's vectors have "
                f"{self.metadata.dimensions}.",
                "dimensions",
            )
        rows = await asyncio.to_thread(self._texts.encode_texts, texts, self._truncates(truncate))
        vectors, tokens = await self._encode(rows)
        vectors = vectors[:, :dimensions]
        return Encoded(unit_length(vectors) if self.metadata.normalize else vectors, tokens)


class Reranker(Encoder, Reranks):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        self._head = heads.relevance
        self._max_passages = spec.source.settings.max_allowed_chunks or MAX_PASSAGES
        super().__init__(spec, host)

    def check_documents(self, count: int) -> None:
        """Each document makes at least one passage, so too many are refused before tokenizing."""
        if count > self._max_passages:
            raise BadRequest(
                f"There are {count:,} documents, and this model takes {self._max_passages:,}. "
                "Send fewer, or raise max_allowed_chunks.",
                "documents",
            )

    async def rerank(
        self,
        query: str,
        documents: list[str],
        *,
        truncate: bool | None = None,
        max_tokens: int | None = None,
    ) -> Encoded:
        """A document that is too long for the model scores as its best passage does."""
        rows, owners = await asyncio.to_thread(
            self._texts.encode_pairs,
            query,
            documents,
            truncate=self._truncates(truncate),
            cut_query=from_ovms_graph(self.spec.source),
            max_tokens=max_tokens,
            max_passages=self._max_passages,
        )
        passages, tokens = await self._encode(rows)
        scores = np.zeros(len(documents))
        np.maximum.at(scores, owners, passages)
        return Encoded(scores, tokens)


def load_encoder(spec: Spec, host: Host = NO_HOST) -> Embedder | Reranker:
    return Reranker(spec, host) if spec.info.kind == RERANK else Embedder(spec, host)
