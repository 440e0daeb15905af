"""Tokenizes a text of any length with its offsets, and cuts it into overlapping windows."""

from collections.abc import Iterator

from tokenizers import Encoding, Tokenizer

from inference.engine import quotas
from inference.engine.errors import TooLarge
from registry.contract.limits import TOKENS

MAX_CHARACTERS = 1_000_000
_BYTES_PER_CHARACTER = 200  # What the tokenizer and the model's scores take, roughly.


def encode_whole(tokenizer: Tokenizer, texts: list[str]) -> list[Encoding]:
    """Without special tokens. It blocks, but releases the GIL."""
    if (size := sum(map(len, texts))) > MAX_CHARACTERS:
        raise TooLarge(f"The text has {size:,} characters, and the limit is {MAX_CHARACTERS:,}.")
    quotas.count(size * _BYTES_PER_CHARACTER)
    encodings: list[Encoding] = tokenizer.encode_batch(texts, add_special_tokens=False)
    return encodings


def windows(length: int, size: int, overlap: int) -> Iterator[slice]:
    """`overlap` must be less than `size`."""
    starts = range(0, max(length - overlap, 1), size - overlap) if length else range(0)
    if len(starts) * size > TOKENS.value:
        raise TooLarge(
            f"With their overlap, the windows have more tokens than the limit of {TOKENS}."
        )
    return (slice(start, min(start + size, length)) for start in starts)
