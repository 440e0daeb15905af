"""A language model with next to no weights, for finding out what OpenVINO GenAI can do."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np

from inference.kinds.generation.vocabulary import BYTE_OF_LETTER

_WIDTH = 64


@contextmanager
def written(words: list[str]) -> Iterator[Path]:
    """A temporary GGUF file. Its tokens are the end, the bytes and `words`, which need "ab"."""
    with tempfile.TemporaryDirectory() as folder:
        _write(path := Path(folder, "tiny.gguf"), ["</s>", *BYTE_OF_LETTER, *words])
        yield path


def _write(path: Path, tokens: list[str]) -> None:
    file = gguf.GGUFWriter(path, "llama")
    file.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    file.add_context_length(8)
    file.add_embedding_length(_WIDTH)
    file.add_block_count(1)
    file.add_head_count(1)
    file.add_head_count_kv(1)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("default")
    file.add_token_list(tokens)
    file.add_token_types([gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (len(tokens) - 1))
    file.add_token_merges(["a b"])
    file.add_eos_token_id(0)
    random = np.random.default_rng(0)
    layers = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    for name in ("token_embd", "output", *(f"blk.0.{layer}" for layer in layers)):
        rows = _WIDTH if name.startswith("blk") else len(tokens)
        file.add_tensor(f"{name}.weight", random.normal(0, 0.1, (rows, _WIDTH)).astype(np.float16))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        file.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
