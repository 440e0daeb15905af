"""The process that tries grammars out. It reads one a line, and answers with its fault or with "".

OpenVINO GenAI compiles a grammar only inside a step, where a bad one fails every request of the
model. So each is first run here, for one token, on a model that has next to no weights.
"""

import itertools
import json
import os
import signal
import string
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from inference.engine.generation import grammars, pipeline
from inference.engine.generation.grammar_check import CPU_SECONDS
from inference.engine.generation.messages import Json, Sampling
from inference.engine.generation.schemas import check_schema
from inference.engine.generation.vocabulary import BYTE_OF_LETTER
from inference.engine.runtime import explain, genai, ov

_WIDTH = 64
# Compiling takes time for every token, so a few thousand show which grammars would be slow.
_TOKENS = [
    *BYTE_OF_LETTER,
    *map("".join, itertools.product(string.ascii_letters, repeat=2)),
    "</s>",
]


def _write_model(path: Path) -> None:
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
    file.add_token_list(_TOKENS)
    file.add_token_types([gguf.TokenType.NORMAL] * (len(_TOKENS) - 1) + [gguf.TokenType.CONTROL])
    file.add_token_merges(["a b"])
    file.add_eos_token_id(len(_TOKENS) - 1)
    random = np.random.default_rng(0)
    layers = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    for name in ("token_embd", "output", *(f"blk.0.{layer}" for layer in layers)):
        rows = _WIDTH if name.startswith("blk") else len(_TOKENS)
        file.add_tensor(f"{name}.weight", random.normal(0, 0.1, (rows, _WIDTH)).astype(np.float16))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        file.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def _schemas(grammar: Json) -> Iterator[Json]:
    if grammar["type"] == "json_schema":
        yield grammar["json_schema"]
    inner = [*grammar.get("elements", ()), *(tag["content"] for tag in grammar.get("tags", ()))]
    for part in inner:
        yield from _schemas(part)


def _fault(engine: Any, number: int, line: bytes) -> str:
    try:
        grammar = json.loads(line)
        for schema in _schemas(grammar):
            check_schema(schema)
    except ValueError as error:
        return str(error)
    except RecursionError:
        return "It is nested too deeply."
    config = pipeline.generation_config(
        Sampling(temperature=0),
        max_tokens=1,
        seed=0,
        stops=(len(_TOKENS) - 1,),
        grammar=grammars.to_text(grammar),
    )
    handle = engine.add_request(number, ov.Tensor(np.zeros((1, 1), np.int64)), config)
    try:
        engine.step()
    except RuntimeError as error:
        return explain(error)
    finally:
        handle.cancel()
    return ""


def main() -> None:
    # Native libraries print too, so answers get the real output and all else goes to stderr.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    with tempfile.TemporaryDirectory() as folder:
        _write_model(path := Path(folder, "probe.gguf"))
        engine = genai().ContinuousBatchingPipeline(
            path, genai().SchedulerConfig(), "CPU", {"INFERENCE_NUM_THREADS": 1}
        )
    print(json.dumps(""), file=answers)
    for number, line in enumerate(sys.stdin.buffer):
        # Unhandled, this signal ends the process, even in native code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        fault = _fault(engine, number, line)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(fault), file=answers)


if __name__ == "__main__":
    main()
