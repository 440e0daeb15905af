"""A loaded token classifier. It still answers tensor requests, through the same queue."""

import asyncio
from collections.abc import Iterator

import msgspec
import numpy as np
from tokenizers import Encoding

from inference.engine.check import Candidate
from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest, LoadError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import FindsEntities
from inference.engine.kind import NO_HOST, Host
from inference.engine.labels import read_labels, states_labels
from inference.engine.scores import softmax
from inference.engine.side_files import SideFiles
from inference.engine.task_check import check_task
from inference.engine.tasks import Aggregation, Entity
from inference.engine.text.batches import TokenBatches
from inference.engine.text.texts import Row, SpecialTokens
from inference.engine.text.token_inputs import context_length, takes_tokens
from inference.engine.text.windows import encode_whole, windows
from inference.kinds.entities.aggregation import Aggregator
from registry.contract.specs import ModelInfo, Spec

_OUTPUT = "logits"


class _Metadata(msgspec.Struct):
    context_length: int


class EntityFinder(Servable, FindsEntities):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        files, length = SideFiles(spec.source), spec.info.metadata["context_length"]
        self._tokenizer = files.tokenizer()
        self._special = SpecialTokens(self._tokenizer.encode("a"))
        self._room = max(1, length - self._special.size)
        self._batches = TokenBatches(
            spec, _OUTPUT, length, files.json("config.json").get("pad_token_id")
        )
        self._aggregator = Aggregator(self._tokenizer, spec.info.labels, self._special.before(0))
        super().__init__(spec, host)

    async def find_entities(
        self, texts: list[str], aggregation: Aggregation, overlap: int | None = None
    ) -> tuple[list[list[Entity]], int]:
        if (shared := self._room // 4 if overlap is None else overlap) >= self._room:
            raise BadRequest(
                f"'stride' must be less than the model's {self._room} tokens.", "stride"
            )

        def cut() -> tuple[list[Encoding], list[list[slice]], list[Row]]:
            encodings = encode_whole(self._tokenizer, texts)
            cuts = [list(windows(len(each), self._room, shared)) for each in encodings]
            all_ids = zip((each.ids for each in encodings), cuts, strict=True)
            return (
                encodings,
                cuts,
                [self._special.around(ids[w]) for ids, own in all_ids for w in own],
            )

        encodings, cuts, rows = await asyncio.to_thread(cut)
        logits = iter(
            await self._batches.run_each(self, rows, lambda output, lengths: output[: len(lengths)])
        )

        def read() -> list[list[Entity]]:
            return [
                self._aggregator.entities(
                    text, encoding, self._joined(own, logits, shared), aggregation
                )
                for text, encoding, own in zip(texts, encodings, cuts, strict=True)
            ]

        return await asyncio.to_thread(read), sum(len(row.ids) for row in rows)

    def _joined(self, cuts: list[slice], logits: Iterator[Tensor], overlap: int) -> Tensor:
        """A token in two windows gets its scores from the one in which it has more context."""
        scores = np.empty((cuts[-1].stop if cuts else 0, len(self.spec.info.labels)), np.float32)
        for window, rows in zip(cuts, logits, strict=False):
            skipped = overlap // 2 if window.start else 0
            own = rows[self._special.before(0) :][skipped : window.stop - window.start]
            scores[window.start + skipped : window.stop] = softmax(own)
        return scores


def labels_tokens(candidate: Candidate) -> bool:
    signature = candidate.signature
    output = signature.output(_OUTPUT)
    if not (takes_tokens(signature) and output and len(output.shape or ()) == 3):
        return False
    return states_labels(candidate.source)


def check_finder(task: str, candidate: Candidate) -> ModelInfo:
    source = candidate.source

    def read_metadata(info: ModelInfo) -> tuple[_Metadata, str]:
        files, output = SideFiles(source), info.signature.output(_OUTPUT)
        labels, origin = read_labels(files)
        if output and output.shape and not output.shape[2].allows(len(labels)):
            raise LoadError(
                f"'{origin}' has {len(labels)} labels, but it gives {output.shape_text}."
            )
        return _Metadata(
            context_length(files, {}, info.signature, source.settings.context_length)
        ), ""

    async def try_out(finder: EntityFinder) -> None:
        """With a text of the greatest length, so that a wrong limit shows now."""
        await finder.find_entities(
            ["a " * min(finder.spec.info.metadata["context_length"], 1024)], "simple"
        )

    return check_task(task, candidate, read_metadata, EntityFinder, try_out)
