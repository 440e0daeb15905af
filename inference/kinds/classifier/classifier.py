"""A loaded classifier. It still answers tensor requests, through the same queue."""

import asyncio

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import ServingError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Classified, Classifies
from inference.engine.kind import NO_HOST, Host
from inference.engine.side_files import SideFiles
from inference.engine.text.batches import TokenBatches
from inference.engine.text.texts import Texts
from registry.contract.specs import Spec

_INLINE_VALUES = 1 << 14


class Classifier(Servable, Classifies):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        assert spec.info.classifier
        self.metadata = metadata = spec.info.classifier
        if metadata.recipe:
            from inference.kinds.classifier.images import ImageBatches  # It loads Pillow.

            self._images = ImageBatches(spec, metadata.output, metadata.recipe)
        else:
            files = SideFiles(spec.source)
            self._texts = Texts(files.tokenizer(), metadata.context_length)
            # A decoder that knows no padding token reads its answer off the last position.
            pad_id = files.json("config.json").get("pad_token_id")
            self._tokens = TokenBatches(spec, metadata.output, metadata.context_length, pad_id)
        super().__init__(spec, host)

    async def classify_images(self, images: list[str]) -> Classified:
        return await self._classified(await self._images.run(self, images))

    async def classify_texts(self, texts: list[str], *, truncate: bool | None = None) -> Classified:
        truncate = self.spec.source.settings.truncate if truncate is None else truncate
        rows = await asyncio.to_thread(self._texts.encode_texts, texts, truncate, "texts")
        scores = await self._tokens.run(self, rows, lambda output, lengths: output[: len(lengths)])
        return await self._classified(scores, sum(len(row.ids) for row in rows))

    async def _classified(self, scores: Tensor, tokens: int = 0) -> Classified:
        if scores.size <= _INLINE_VALUES:
            return Classified(self._probabilities(scores), tokens)
        return Classified(await asyncio.to_thread(self._probabilities, scores), tokens)

    def _probabilities(self, scores: Tensor) -> Tensor:
        values = scores.reshape(len(scores), -1).astype(np.float64)
        count = len(self.metadata.labels)
        if values.shape[1] != count:
            raise ServingError(f"The model gave {values.shape[1]} numbers for {count} labels.")
        with np.errstate(invalid="ignore"):
            if self.metadata.activation == "sigmoid":
                values = np.exp(-np.logaddexp(0, -values))
            elif self.metadata.activation == "softmax":
                values = np.exp(values - values.max(axis=1, keepdims=True))
                values /= values.sum(axis=1, keepdims=True)
        if not np.isfinite(values).all():
            raise ServingError("The model's output is not a number.")
        return values
