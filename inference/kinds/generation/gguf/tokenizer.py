"""Builds the tokenizer that a GGUF file describes.

OpenVINO GenAI's own keeps only a prompt's last 8,192 tokens, never adds the first special token,
and splits Llama 3's text by another model's rules.
"""

from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE
from tokenizers.processors import TemplateProcessing

from registry.importers.gguf_support import LLAMA3_TOKENIZERS, QWEN_TOKENIZERS

_CONTROL, _USER_DEFINED = 3, 4
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_MODERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,%d}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# How text is split into words before merging, by the file's `tokenizer.ggml.pre`.
_SPLITS = {
    "default": [r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", r"[0-9]{3}"],
    "gpt-2": [_GPT2],
    "smollm": [r"\p{N}", _GPT2],
    **{name: [_MODERN % 3] for name in LLAMA3_TOKENIZERS},
    **{name: [_MODERN % 1] for name in QWEN_TOKENIZERS},
}


def build_tokenizer(metadata: dict[str, Any]) -> Tokenizer:
    """Takes the metadata of a file that `gguf_support` accepts."""
    fields = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    family, tokens = fields.get("pre", "default"), fields["tokens"]
    ids = {token: number for number, token in reversed(list(enumerate(tokens)))}
    merges = [tuple(merge.split(" ", 1)) for merge in fields.get("merges", ())]
    merges = [pair for pair in merges if len(pair) == 2 and ids.keys() >= {*pair, "".join(pair)}]
    tokenizer = Tokenizer(BPE(ids, merges, ignore_merges=family in LLAMA3_TOKENIZERS))
    if family in QWEN_TOKENIZERS:
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _SPLITS[family]]
        + [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(
        [
            AddedToken(token, special=kind == _CONTROL, normalized=False)
            for token, kind in zip(tokens, fields["token_type"], strict=False)
            if kind in (_CONTROL, _USER_DEFINED)
        ]
    )
    if fields.get("add_bos_token", family in LLAMA3_TOKENIZERS) and "bos_token_id" in fields:
        first = {"id": "first", "ids": [fields["bos_token_id"]], "tokens": [""]}
        tokenizer.post_processor = TemplateProcessing(single="first $A", special_tokens=[first])
    return tokenizer
