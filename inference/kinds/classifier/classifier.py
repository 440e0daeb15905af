"""A loaded classifier. It still answers tensor requests, through the same queue."""

import asyncio

import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest, ServingError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Classified, Classifies
from inference.engine.kind import NO_HOST, Host
from inference.engine.scores import sigmoid, softmax
from inference.engine.side_files import SideFiles
from inference.engine.tasks import Images
from inference.engine.text.batches import TokenBatches
from inference.engine.text.texts import Row, Texts
from registry.contract.specs import Spec

_INLINE_VALUES = 1 << 14


class Classifier(Servable, Classifies):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        assert spec.info.classifier
        self.metadata = metadata = spec.info.classifier
        if metadata.recipe:
            from inference.engine.media.image_batches import ImageBatches  # It loads Pillow.

            self._images = ImageBatches(spec, (metadata.output,), metadata.recipe)
        else:
            files = SideFiles(spec.source)
            self._texts = Texts(files.tokenizer(), metadata.context_length)
            # A decoder that knows no padding token reads its answer off the last position.
            pad_id = files.json("config.json").get("pad_token_id")
            self._tokens = TokenBatches(spec, metadata.output, metadata.context_length, pad_id)
        super().__init__(spec, host)

    async def classify_images(self, images: Images) -> Classified:
        results = await self._images.run(self, images)
        return await self._classified(np.stack([each.outputs[0] for each in results]))

    async def classify_texts(self, texts: list[str], *, truncate: bool | None = None) -> Classified:
        truncate = self.spec.source.settings.truncate if truncate is None else truncate
        rows = await asyncio.to_thread(self._texts.encode_texts, texts, truncate, "texts")
        return await self._classify_rows(rows)

    async def weigh_hypotheses(
        self, text: str, hypotheses: list[str], *, independent: bool
    ) -> Classified:
        if (entailment := self.metadata.entailment) is None:
            raise BadRequest(
                "Zero-shot classification needs a model of texts with a label 'entailment', such "
                "as one trained on MNLI.",
                "candidate_labels",
            )
        rows = await asyncio.to_thread(self._texts.encode_hypotheses, text, hypotheses)
        probabilities, logits, tokens = await self._classify_rows(rows)
        if self.metadata.activation == "none":  # The graph has applied the softmax itself.
            logits = np.log(probabilities.clip(1e-30))
        contradiction = 0 if entailment else -1
        if independent:
            return Classified(softmax(logits[:, [contradiction, entailment]])[:, 1], logits, tokens)
        return Classified(softmax(logits[:, entailment]), logits, tokens)

    async def _classify_rows(self, rows: list[Row]) -> Classified:
        scores = await self._tokens.run(self, rows, lambda output, lengths: output[: len(lengths)])
        return await self._classified(scores, sum(len(row.ids) for row in rows))

    async def _classified(self, scores: Tensor, tokens: int = 0) -> Classified:
        logits = scores.reshape(len(scores), -1)
        if scores.size <= _INLINE_VALUES:
            return Classified(self._probabilities(logits), logits, tokens)
        return Classified(await asyncio.to_thread(self._probabilities, logits), logits, tokens)

    def _probabilities(self, logits: Tensor) -> Tensor:
        if logits.shape[1] != (count := len(self.metadata.labels)):
            raise ServingError(f"The model gave {logits.shape[1]} numbers for {count} labels.")
        activate = {"sigmoid": sigmoid, "softmax": softmax}.get(self.metadata.activation)
        values = activate(logits) if activate else logits.astype(np.float64)
        if not np.isfinite(values).all():
            raise ServingError("The model's output is not a number.")
        return values
