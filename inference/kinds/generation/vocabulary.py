"""Text to tokens, and each token to its bytes. Decoding a token is a single table look-up."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from inference.engine.genai.opening import reading_properties
from inference.engine.runtime import genai
from inference.engine.side_files import SideFiles
from inference.kinds.generation.gguf.header import read_header
from inference.kinds.generation.gguf.tokenizer import build_tokenizer
from registry.contract.specs import Source

# Byte-level vocabularies spell a visible byte as itself, and the others from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = sorted(set(range(256)).difference(_VISIBLE))
BYTE_OF_LETTER = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(_HIDDEN)
}


@dataclass(frozen=True)
class Vocabulary:
    encode: Callable[[str, bool], list[int]]  # The flag adds the model's special tokens.
    pieces: dict[int, bytes]
    special: frozenset[int]
    spaces_words: bool  # As in SentencePiece, even a text's first word starts with a space.


def load_vocabulary(source: Source) -> Vocabulary:
    path, files = Path(source.path), SideFiles(source)
    if path.suffix == ".gguf":
        metadata = read_header(path).metadata
        return _from_tokenizer(build_tokenizer(metadata), metadata["tokenizer.ggml.tokens"])
    if files.find("tokenizer.json"):
        return _from_tokenizer(files.tokenizer())
    return _from_openvino(source)


def _from_tokenizer(tokenizer: Tokenizer, spellings: list[str] | None = None) -> Vocabulary:
    byte_level = tokenizer.decoder is not None and tokenizer.decoder.decode(["a", "Ġb"]) == "a b"
    known = enumerate(spellings) if spellings else map(reversed, tokenizer.get_vocab().items())
    to_bytes = _byte_level if byte_level else _sentence_piece
    added = tokenizer.get_added_tokens_decoder()
    return Vocabulary(
        encode=lambda text, special: tokenizer.encode(text, add_special_tokens=special).ids,
        pieces={number: to_bytes(spelling) for number, spelling in known}
        | {number: token.content.encode() for number, token in added.items() if byte_level},
        special=frozenset(number for number, token in added.items() if token.special),
        spaces_words=not byte_level,
    )


def _byte_level(spelling: str) -> bytes:
    try:
        return bytes([BYTE_OF_LETTER[letter] for letter in spelling])
    except KeyError:
        return spelling.encode()


def _sentence_piece(spelling: str) -> bytes:
    if re.fullmatch("<0x[0-9A-F]{2}>", spelling):
        return bytes.fromhex(spelling[3:5])
    return spelling.replace("▁", " ").encode()


def _from_openvino(source: Source) -> Vocabulary:
    """For a folder that holds only the converted tokenizer."""
    tokenizer = genai().Tokenizer(Path(source.path).parent, **reading_properties(source))

    def encode(text: str, special: bool) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=special).input_ids.data[0].tolist())

    pieces = {number: piece for piece, number in tokenizer.get_vocab().items()}
    # Decoded after a word, since a space at the start of a text may be dropped.
    word = encode("a", False)[-1]
    pairs = tokenizer.decode([[word, number] for number in range(max(pieces) + 1)])
    texts = [pair.partition("a")[2] for pair in pairs]
    return Vocabulary(
        encode=encode,
        # Of two tokens with the same bytes, the library lists only one.
        pieces={number: text.encode() for number, text in enumerate(texts)} | pieces,
        # Half a character may be decoded to nothing too.
        special=frozenset(
            number for number, piece in pieces.items() if not texts[number] and _is_text(piece)
        ),
        spaces_words=pieces.get(word) == b" a",
    )


def _is_text(piece: bytes) -> bool:
    return piece.decode(errors="ignore").encode() == piece
