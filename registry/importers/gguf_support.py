"""Which GGUF files can be run, judged by their headers. Pulls and checks both use this.

The architectures and tensor types are those of OpenVINO GenAI's reader, in its gguf_utils folder.
"""

import re
from collections.abc import Iterable
from typing import Any

from registry.errors import Rejected
from registry.importers.gguf_files import Header

ARCHITECTURES = ("llama", "qwen2", "qwen3")
LAYER_TYPES = ("F16", "Q8_0", "Q6_K", "Q4_K", "Q4_1", "Q4_0")
# Norms, biases, the embedding and the output layer may have more types than a layer's matrices.
_OTHER_TYPES = (*LAYER_TYPES, "F32", "BF16", "Q2_K")
_LAYER_MATRIX = re.compile(r"blk\.\d+\.(attn_(q|k|v|output)|ffn_(gate|up|down))\.weight")

# The values of `tokenizer.ggml.pre` for which the engine can build a tokenizer.
LLAMA3_TOKENIZERS = ("llama-bpe", "llama3", "llama-v3")
QWEN_TOKENIZERS = ("qwen2", "deepseek-r1-qwen")
TOKENIZERS = ("default", "gpt-2", "smollm", *LLAMA3_TOKENIZERS, *QWEN_TOKENIZERS)

_INSTEAD = "Pull the model's OpenVINO or safetensors repository instead."


class UnsupportedModel(Rejected):
    """No other quantization of this model would load either."""


def require_supported(name: str, parts: Iterable[Header]) -> None:
    """`parts` are the headers of the model's files, in order. Only the first has the metadata."""
    for index, header in enumerate(parts):
        if index == 0:
            _require_architecture(name, header.metadata)
            _require_tokenizer(name, header.metadata)
        _require_types(name, header.tensor_types)


def _require_architecture(name: str, metadata: dict[str, Any]) -> None:
    architecture = metadata.get("general.architecture")
    if architecture is None:
        raise Rejected(f"'{name}' names no architecture, so it is not a model.")
    if architecture not in ARCHITECTURES:
        raise UnsupportedModel(
            f"'{name}' has the architecture '{str(architecture)[:100]}', and OpenVINO GenAI reads "
            f"GGUF files only of {_listed(ARCHITECTURES)}. {_INSTEAD}"
        )
    if metadata.get(f"{architecture}.expert_count"):
        raise UnsupportedModel(
            f"'{name}' is a mixture of experts, which OpenVINO GenAI cannot read from a GGUF file. "
            f"{_INSTEAD}"
        )


def _require_tokenizer(name: str, metadata: dict[str, Any]) -> None:
    for key in ("tokenizer.ggml.model", "tokenizer.ggml.tokens", "tokenizer.ggml.token_type"):
        if key not in metadata:
            raise Rejected(f"'{name}' lacks '{key}'. Convert it again.")
    model, family = metadata["tokenizer.ggml.model"], metadata.get("tokenizer.ggml.pre", "default")
    if model != "gpt2" or family not in TOKENIZERS:
        raise UnsupportedModel(
            f"The tokenizer of '{name}' ({str(model)[:100]}, {str(family)[:100]}) cannot be run. "
            f"Those of Llama 3, Qwen and SmolLM can. {_INSTEAD}"
        )


def _require_types(name: str, tensor_types: dict[str, str]) -> None:
    refused = {
        tensor: kind
        for tensor, kind in tensor_types.items()
        if kind not in (LAYER_TYPES if _LAYER_MATRIX.fullmatch(tensor) else _OTHER_TYPES)
    }
    if refused:
        raise Rejected(
            f"'{name}' has tensors of type {_listed(sorted(set(refused.values())))}, such as "
            f"'{next(iter(refused))[:100]}'. OpenVINO GenAI reads only {_listed(LAYER_TYPES)}. A "
            "file can hold other types besides the one in its name. The model's Q8_0 or F16 file "
            "is the most likely to load."
        )


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
