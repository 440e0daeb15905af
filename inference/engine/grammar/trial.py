"""Runs a grammar for one token, on a model that has next to no weights.

OpenVINO GenAI compiles a grammar only inside a step, where a bad or slow one hits every request.
"""

import itertools
import string
import tempfile
import time
from pathlib import Path

import gguf
import numpy as np

from inference.engine.generation import pipeline
from inference.engine.generation.messages import Json, Sampling
from inference.engine.generation.vocabulary import BYTE_OF_LETTER
from inference.engine.grammar import tags
from inference.engine.runtime import genai, ov

_WIDTH = 64
_PAIRS = ["".join(pair) for pair in itertools.product(string.ascii_letters, repeat=2)]


class Trial:
    """Compiling takes a fixed time, and more for each token. Two vocabularies tell them apart."""

    def __init__(self) -> None:
        self._small, self._large = _Model(["ab"]), _Model(_PAIRS)

    def run(self, grammar: Json) -> float:
        """Returns the CPU seconds for each token. After a RuntimeError, every run would fail."""
        return (self._large.time(grammar) - self._small.time(grammar)) / len(_PAIRS)


class _Model:
    def __init__(self, words: list[str]) -> None:
        tokens = ["</s>", *BYTE_OF_LETTER, *words]
        self._ids = itertools.count()
        with tempfile.TemporaryDirectory() as folder:
            _write_model(path := Path(folder, "trial.gguf"), tokens)
            self._pipeline = genai().ContinuousBatchingPipeline(
                path, genai().SchedulerConfig(), "CPU", {"INFERENCE_NUM_THREADS": 1}
            )
        self.time(tags.ebnf('root ::= "a"'))  # The first run pays for more than its grammar.

    def time(self, grammar: Json) -> float:
        config = pipeline.generation_config(
            Sampling(temperature=0), max_tokens=1, seed=0, stops=(0,), grammar=tags.to_text(grammar)
        )
        prompt = ov.Tensor(np.zeros((1, 1), np.int64))
        handle = self._pipeline.add_request(next(self._ids), prompt, config)
        started = time.process_time()
        self._pipeline.step()
        handle.cancel()
        return time.process_time() - started


def _write_model(path: Path, tokens: list[str]) -> None:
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
