"""From each token's scores to entities, by the rules of transformers' pipeline."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tokenizers import Encoding, Tokenizer

from inference.engine.datatypes import Tensor
from inference.engine.tasks import Aggregation, Entity


class Aggregator:
    def __init__(self, tokenizer: Tokenizer, labels: Sequence[str], first_position: int) -> None:
        self._decoder, self._labels, self._first_position = (
            tokenizer.decoder,
            labels,
            first_position,
        )
        added = tokenizer.get_added_tokens_decoder().values()
        self._unknown = {each.content for each in added if "unk" in each.content.lower()}

    def entities(
        self, text: str, encoding: Encoding, scores: Tensor, how: Aggregation
    ) -> list[Entity]:
        """`scores` has a row for each token."""
        spans = zip(encoding.tokens, encoding.offsets, strict=True)
        tokens = [
            Entity(
                self._labels[best],
                float(row[best]),
                text[slice(*span)] if word in self._unknown else word,
                span[0],
                span[1],
                position,
            )
            for position, ((word, span), row, best) in enumerate(
                zip(spans, scores, scores.argmax(axis=1).tolist(), strict=True),
                self._first_position,
            )
        ]
        if how == "none":
            return tokens
        units = (
            [[token] for token in tokens]
            if how == "simple"
            else self._words(tokens, encoding, scores, how)
        )
        return [self._joined(group) for group in _groups(units)]

    def _words(
        self, tokens: list[Entity], encoding: Encoding, scores: Tensor, how: Aggregation
    ) -> list[list[Entity]]:
        """The tokens of each word. The first of them gets the word's label and score."""
        words, start = [], 0
        for _, same in groupby(encoding.word_ids):
            end = start + len(list(same))
            rows = scores[start:end]
            row = (
                rows.mean(axis=0)
                if how == "average"
                else rows[rows.max(axis=1).argmax() if how == "max" else 0]
            )
            first = tokens[start]._replace(label=self._labels[row.argmax()], score=float(row.max()))
            words.append([first, *tokens[start + 1 : end]])
            start = end
        return words

    def _joined(self, units: list[list[Entity]]) -> Entity:
        first, pieces = units[0][0], [token.word for unit in units for token in unit]
        return first._replace(
            label=first.label.split("-", 1)[-1],
            score=sum(unit[0].score for unit in units) / len(units),
            word=self._decoder.decode(pieces) if self._decoder else " ".join(pieces),
            end=units[-1][-1].end,
        )


def _groups(units: list[list[Entity]]) -> Iterator[list[list[Entity]]]:
    """Neighbours with the same tag belong together, unless a B- label begins a new entity."""
    group: list[list[Entity]] = []
    for unit in units:
        label = unit[0].label
        if group and (label.startswith("B-") or _tag(label) != _tag(group[-1][0].label)):
            yield group
            group = []
        group.append(unit)
    if group:
        yield group


def _tag(label: str) -> str:
    return label[2:] if label.startswith(("B-", "I-")) else label
