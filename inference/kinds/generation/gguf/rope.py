"""OpenVINO GenAI ignores the RoPE scaling that a GGUF file asks for, which shortens its context."""

from typing import NamedTuple

from registry.importers.gguf_files import Header

# Llama 3.1 to 3.3 were trained at this length before scaling. Their files do not state it.
_LLAMA3_CONTEXT = 8192
_FACTOR_TENSORS = ("rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight")


class Cap(NamedTuple):
    tokens: int
    warning: str


def context_cap(header: Header) -> Cap | None:
    """The length that the model had before scaling. None if the file asks for no scaling."""
    prefix = f"{header.metadata['general.architecture']}."
    stated = {key.removeprefix(prefix): value for key, value in header.metadata.items()}
    context = stated.get("context_length", 0)
    original = stated.get("rope.scaling.original_context_length")
    factor = stated.get("rope.scaling.factor") or stated.get("rope.scale_linear") or 1
    method = stated.get("rope.scaling.type", "linear")

    if tensor := next((name for name in _FACTOR_TENSORS if name in header.tensor_types), None):
        method, tokens = tensor, original or _LLAMA3_CONTEXT
    elif method != "none" and factor > 1:
        tokens = original or int(context / factor)
    else:
        return None
    tokens = min(tokens, context or tokens)
    if tokens < 1:
        return None
    limit = f"The context is limited to {tokens:,} tokens" + (
        f", not {context:,}" if tokens < context else ""
    )
    # Linear scaling changes every position. The other methods leave short distances nearly alone.
    quality = " Answers may be poor at any length." if method == "linear" else ""
    return Cap(
        tokens,
        f"{limit}: OpenVINO GenAI ignores this GGUF file's RoPE scaling ({method}).{quality} To "
        "get the scaling, pull the model's OpenVINO or safetensors repository.",
    )
