"""A loaded embedding or rerank model. It still answers tensor requests, through the same queue."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inference.engine.datatypes import DTYPES, Tensor
from inference.engine.encoders import heads
from inference.engine.encoders.texts import Row, Texts
from inference.engine.errors import BadRequest
from inference.engine.servable import Servable
from inference.engine.side_files import SideFiles
from inference.engine.slot import Outputs
from registry.serving import RERANK
from registry.shapes import ANY
from registry.specs import Spec

_TOKENS_IN_A_BATCH = 8192
# A large request holds only this many places in the queue, so that others get their turns.
_BATCHES_AT_ONCE = 8


class Encoded(NamedTuple):
    values: Tensor  # A vector for each text, or a score for each document.
    tokens: int


class Encoder(Servable):
    def __init__(self, spec: Spec) -> None:
        assert spec.findings.encoder
        self.facts = facts = spec.findings.encoder
        files = SideFiles(spec.source)
        self._texts = Texts(files.tokenizer(), facts)
        self._pad_id = files.json("config.json").get("pad_token_id") or 0
        rerank = spec.findings.kind == RERANK
        self._head = heads.relevance if rerank else heads.EmbeddingHead(facts, files)
        super().__init__(spec)
        self._output = [output.name for output in self.signature.outputs].index(facts.output)
        self._max_rows = spec.findings.max_rows(spec.source.settings)
        self._heights, self._widths = self.signature.inputs[0].shape or (ANY, ANY)

    async def embed(
        self, texts: list[str], *, truncate: bool | None = None, dimensions: int | None = None
    ) -> Encoded:
        if dimensions and dimensions > self.facts.dimensions:
            raise BadRequest(
                f"dimensions is {dimensions}, but this model's vectors have "
                f"{self.facts.dimensions}.",
                "dimensions",
            )
        rows = await asyncio.to_thread(self._texts.singles, texts, self._truncates(truncate))
        vectors, tokens = await self._encode(rows)
        vectors = vectors[:, :dimensions]
        return Encoded(heads.unit_length(vectors) if self.facts.normalize else vectors, tokens)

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
            self._texts.pairs, query, documents, self._truncates(truncate), max_tokens
        )
        passages, tokens = await self._encode(rows)
        scores = np.zeros(len(documents))
        np.maximum.at(scores, owners, passages)
        return Encoded(scores, tokens)

    async def tokenize(self, texts: list[str], special: bool) -> tuple[list[list[int]], int]:
        """Each text's tokens, and the token to pad with."""
        return await asyncio.to_thread(self._texts.whole, texts, special), self._pad_id

    def _truncates(self, asked: bool | None) -> bool:
        return self.spec.source.settings.truncate if asked is None else asked

    async def _encode(self, rows: list[Row]) -> Encoded:
        results: dict[int, Tensor] = {}
        running: deque[tuple[list[int], asyncio.Future[Outputs]]] = deque()
        at_once = min(_BATCHES_AT_ONCE, self.spec.source.settings.max_queue_size)

        async def finish_oldest() -> None:
            members, future = running.popleft()
            output, lengths = (await future)[self._output], [len(rows[i].ids) for i in members]
            if output.nbytes > 1 << 20:
                values = await asyncio.to_thread(self._head, output, lengths)
            else:
                values = self._head(output, lengths)
            results.update(zip(members, values, strict=True))

        try:
            for width, members in self._batches(rows):
                if len(running) == at_once:
                    await finish_oldest()
                tensors = self._tensors([rows[index] for index in members], width)
                running.append((members, self.submit(tensors)))
            while running:
                await finish_oldest()
        finally:
            for _, future in running:
                if not future.cancel():
                    future.exception()  # So that asyncio does not report it as overlooked.
        values = np.stack([results[index] for index in range(len(rows))])
        return Encoded(values, sum(len(row.ids) for row in rows))

    def _batches(self, rows: list[Row]) -> Iterator[tuple[int, list[int]]]:
        """Lengths are rounded up to a few sizes, since only equal shapes join across requests."""
        groups = defaultdict(list)
        for index, row in enumerate(rows):
            step = max(8, (1 << len(row.ids).bit_length()) // 4)
            width = min(-(-len(row.ids) // step) * step, self.facts.context_length)
            groups[self._widths.nearest(max(width, len(row.ids)))].append(index)
        for width, members in groups.items():
            height = self._heights.nearest(max(1, min(self._max_rows, _TOKENS_IN_A_BATCH // width)))
            for start in range(0, len(members), height):
                yield width, members[start : start + height]

    def _tensors(self, rows: list[Row], width: int) -> dict[str, Tensor]:
        rows = rows + rows[:1] * (self._heights.low - len(rows))  # For a fixed batch size.
        ids, types, mask = np.zeros((3, len(rows), width), np.int64)
        ids[:] = self._pad_id
        for index, row in enumerate(rows):
            length = len(row.ids)
            ids[index, :length], types[index, :length], mask[index, :length] = *row, 1
        given = {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}
        given["position_ids"] = np.tile(np.arange(width), (len(rows), 1))
        inputs = self.signature.inputs
        return {spec.name: given[spec.name].astype(DTYPES[spec.datatype]) for spec in inputs}
