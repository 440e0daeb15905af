"""Which GGUF files are refused, and how much of their context the others get."""

import numpy as np
import pytest

from inference.engine.errors import LoadError
from inference.engine.runtime import genai
from inference.kinds.generation.gguf.header import read_header
from inference.kinds.generation.gguf.tokenizer import build_tokenizer
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.vocabulary import load_vocabulary
from registry.importers.gguf_support import TOKENIZERS
from tests import models
from tests.language_models import babbler, quantized


def stating(**metadata):
    def edit(file):
        for key, value in metadata.items():
            key = key.replace("__", ".")
            file.kv_data[0].pop(key, None)
            add = {str: file.add_string, int: file.add_uint32, float: file.add_float32}
            add[type(value)](key, value)

    return edit


def with_tensor(name):
    return lambda file: file.add_tensor(name, np.full(16, 8, np.float32))


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"edit": quantized("Q5_0")}, "of type Q5_0, such as 'blk.0.attn_q.weight'"),
        ({"edit": quantized("Q5_1", "token_embd.weight")}, "of type Q5_1, such as 'token_embd"),
        ({"edit": quantized("BF16")}, "of type BF16"),
        ({"edit": quantized("F32")}, "of type F32"),
        ({"architecture": "gemma3"}, "has the architecture 'gemma3'"),
        ({"architecture": "phi3"}, "has the architecture 'phi3'"),
    ],
)
def test_what_genai_cannot_read_is_refused_by_name(tmp_path, variant, words):
    path = babbler(tmp_path / "m-Q4_K_M.gguf", **variant)
    with pytest.raises(LoadError, match=words):
        models.inspect(path)
    # Once a release of GenAI reads one of these, it must no longer be refused.
    with pytest.raises(RuntimeError, match=r"Unsupported|to_f16 failed"):
        genai().ContinuousBatchingPipeline(path, genai().SchedulerConfig(), "CPU")


def test_a_file_of_mixed_types_that_genai_reads_passes(tmp_path):
    def edit(file):
        quantized("Q4_1")(file)
        quantized("Q8_0", "blk.0.ffn_up.weight")(file)
        quantized("BF16", "token_embd.weight")(file)

    path = babbler(tmp_path / "m.gguf", architecture="qwen2", edit=edit)
    assert models.inspect(path).kind == "generation"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (stating(llama__expert_count=8), "mixture of experts"),
        (stating(tokenizer__ggml__model="llama"), r"tokenizer of 'm.gguf' \(llama, smollm\)"),
    ],
)
def test_other_models_of_a_known_architecture_are_refused(tmp_path, edit, words):
    with pytest.raises(LoadError, match=words):
        models.inspect(babbler(tmp_path / "m.gguf", edit=edit))


def test_every_part_of_a_split_file_is_judged(tmp_path):
    first = babbler(tmp_path / "m-00001-of-00002.gguf")
    with pytest.raises(LoadError, match=r"'m-00002-of-00002\.gguf' is missing"):
        models.inspect(first)
    babbler(tmp_path / "m-00002-of-00002.gguf", edit=quantized("Q5_0"))
    with pytest.raises(LoadError, match="of type Q5_0"):
        models.inspect(first)


def test_every_tokenizer_that_a_pull_accepts_can_be_built(tmp_path):
    metadata = read_header(babbler(tmp_path / "m.gguf")).metadata
    for family in TOKENIZERS:
        tokenizer = build_tokenizer(metadata | {"tokenizer.ggml.pre": family})
        assert tokenizer.encode("ab", add_special_tokens=False).ids == [256]


YARN = {"llama__rope__scaling__type": "yarn", "llama__rope__scaling__factor": 4.0}


@pytest.mark.parametrize(
    ("edit", "setting", "context", "words"),
    [
        (with_tensor("rope_freqs.weight"), 0, 8192, "limited to 8,192 tokens, not 131,072"),
        (with_tensor("rope_freqs.weight"), 65_536, 8192, "(rope_freqs.weight)"),
        (with_tensor("rope_freqs.weight"), 4096, 4096, "ignores this GGUF file's RoPE scaling"),
        (stating(**YARN), 0, 32_768, "(yarn). To get"),
        (stating(**YARN, llama__rope__scaling__original_context_length=40_960), 0, 40_960, "yarn"),
        (stating(llama__rope__scale_linear=8.0), 0, 16_384, "poor at any length"),
        (stating(llama__rope__scaling__type="none"), 0, 131_072, ""),
        (stating(llama__rope__scaling__factor=1.0), 0, 131_072, ""),
    ],
)
def test_rope_scaling_that_genai_ignores_caps_the_context(tmp_path, edit, setting, context, words):
    path = babbler(tmp_path / "m.gguf", context=131_072, edit=edit)
    source = models.source(path, context_length=setting)
    metadata, warning = read_metadata(source, load_vocabulary(source))
    assert (metadata.context_length, bool(warning)) == (context, bool(words))
    assert words in warning
