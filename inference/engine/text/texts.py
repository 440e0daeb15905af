"""Tokenizes texts to fit a model. Callers use threads, since the tokenizer releases the GIL."""

from collections.abc import Iterator
from typing import NamedTuple

from tokenizers import Encoding, Tokenizer

from inference.engine.errors import BadRequest, TooLarge, TooLong
from registry.contract.limits import TOKENS

# No token is this long, so the rest of a longer text need not be read to cut or refuse it.
_CHARACTERS_PER_TOKEN = 100
_CHARACTERS_AT_ONCE = 1 << 18  # The tokenizer needs about 100 bytes for each character.


class Row(NamedTuple):
    ids: list[int]
    types: list[int]


class SpecialTokens:
    """The special tokens around one text or two, learnt from an example."""

    def __init__(self, example: Encoding) -> None:
        self.size = example.sequence_ids.count(None)
        self._parts: list[tuple[int | None, int, int]] = []
        for part in zip(example.sequence_ids, example.ids, example.type_ids, strict=True):
            if part[0] is None or not self._parts or part[0] != self._parts[-1][0]:
                self._parts.append(part)

    def before(self, text: int) -> int:
        """How many special tokens precede the first text, 0, or the second, 1."""
        owners = [part[0] for part in self._parts]
        return owners[: owners.index(text)].count(None)

    def around(self, *texts: list[int]) -> Row:
        row = Row([], [])
        for text, token, kind in self._parts:
            tokens = [token] if text is None else texts[text]
            row.ids.extend(tokens)
            row.types.extend([kind] * len(tokens))
        return row


class Texts:
    def __init__(self, tokenizer: Tokenizer, limit: int, lower_case: bool = False) -> None:
        self._tokenizer = tokenizer
        self._limit = limit
        self._max_characters = limit * _CHARACTERS_PER_TOKEN
        self._lower_case = lower_case
        self._single = SpecialTokens(tokenizer.encode("a"))
        self._pair = SpecialTokens(tokenizer.encode("a", "a"))

    def tokenize(self, texts: list[str], special: bool = False) -> list[list[int]]:
        rows: list[list[int]] = []
        count = 0
        for group in _groups(texts):
            read = [text.lower() for text in group] if self._lower_case else group
            for encoding in self._tokenizer.encode_batch_fast(read, add_special_tokens=special):
                if (count := count + len(encoding)) > TOKENS.value:
                    raise TooLarge(f"The texts have more tokens than the limit of {TOKENS}.")
                rows.append(encoding.ids)
        return rows

    def encode_texts(self, texts: list[str], truncate: bool, param: str = "input") -> list[Row]:
        room, rows = max(0, self._limit - self._single.size), []
        for index, tokens in enumerate(
            self.tokenize([text[: self._max_characters] for text in texts])
        ):
            unread = len(texts[index]) > self._max_characters
            if not truncate and (unread or len(tokens) > room):
                count = len(tokens) + self._single.size
                size = f"{len(texts[index])} characters" if unread else f"{count} tokens"
                raise TooLong(
                    f"Input {index} has {size}, and this model's maximum context length is "
                    f'{self._limit} tokens. Split it, or send "truncate": true, or turn on the '
                    "model's setting 'truncate'.",
                    param,
                )
            rows.append(self._single.around(tokens[:room]))
            if not rows[-1].ids:
                raise BadRequest(f"Input {index} has no tokens.", param)
        return rows

    def encode_hypotheses(self, text: str, hypotheses: list[str]) -> list[Row]:
        """A row for the text with each hypothesis. The text is cut to fit."""
        tokens, *others = self.tokenize(
            [each[: self._max_characters] for each in (text, *hypotheses)]
        )
        room = self._limit - self._pair.size
        if max(map(len, others)) >= room:
            raise TooLong(
                "A label with its template leaves no room for the text.", "candidate_labels"
            )
        return [self._pair.around(tokens[: room - len(other)], other) for other in others]

    def encode_pairs(
        self,
        query: str,
        documents: list[str],
        *,
        truncate: bool,
        cut_query: bool,
        max_tokens: int | None,
        max_passages: int,
    ) -> tuple[list[Row], list[int]]:
        """A row for the query with each passage of each document, and each row's document index."""
        room = max(2, self._limit - self._pair.size)
        cut = [document[: self._max_characters] if truncate else document for document in documents]
        query_tokens, *read = self.tokenize([query[: self._max_characters], *cut])
        rows: list[Row] = []
        owners: list[int] = []
        for index, tokens in enumerate(read):
            tokens = tokens[:max_tokens]
            # The longer of the query and the document is cut first.
            share = max(room // 2, room - len(tokens))
            if len(query_tokens) > share and not (truncate or cut_query):
                raise TooLong(
                    f"The query has {len(query_tokens)} tokens, which leaves too few of the "
                    f"model's {self._limit} for document {index}. Shorten it, or send "
                    '"truncate": true.',
                    "query",
                )
            size = max(1, room - len(query_tokens[:share]))
            for start in range(0, 1 if truncate else len(tokens) or 1, size):
                rows.append(self._pair.around(query_tokens[:share], tokens[start : start + size]))
                owners.append(index)
            if len(rows) > max_passages:
                raise TooLong(
                    f"The documents make more than {max_passages:,} passages. Send fewer, or "
                    'send "truncate": true, or raise max_allowed_chunks.',
                    "documents",
                )
        return rows, owners


def _groups(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        if len(text) > TOKENS.value:  # It cannot be tokenized in parts.
            raise TooLarge(f"A text has {len(text):,} characters, and the limit is {TOKENS}.")
        size += len(text)
        if size >= _CHARACTERS_AT_ONCE or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
