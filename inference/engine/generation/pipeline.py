"""OpenVINO GenAI's continuous-batching pipeline, and a request's settings in its terms."""

import os
from pathlib import Path
from typing import Any

from inference.engine import loading
from inference.engine.errors import LoadError
from inference.engine.generation.gguf_header import check_later_parts
from inference.engine.generation.messages import Sampling
from inference.engine.runtime import explain, genai
from registry.specs import Source

_FOLDER = ("openvino_model.xml", "openvino_tokenizer.xml", "openvino_detokenizer.xml")
_LEAST_TEMPERATURE = 1e-4  # Dividing by less overflows, and would pick the same token anyway.


def require_files(source: Source) -> None:
    path = Path(source.path)
    if path.suffix == ".gguf":
        check_later_parts(path)
    elif missing := [name for name in _FOLDER if not path.with_name(name).exists()]:
        raise LoadError(
            f"A language model needs {' and '.join(missing)}, with the .bin of each. Upload the "
            "whole folder that `optimum-cli export openvino` writes, or a GGUF file. To serve "
            "the bare graph, set the model's kind to tensor."
        )


def load_pipeline(source: Source) -> Any:
    path, settings = Path(source.path), source.settings
    device = settings.target_device
    if "NPU" in device:
        raise LoadError("Continuous batching does not run on an NPU. Choose CPU or GPU.")
    loading.require_devices(device)
    scheduler = genai().SchedulerConfig()
    scheduler.max_num_batched_tokens = settings.max_num_batched_tokens
    scheduler.cache_size = settings.cache_size
    scheduler.enable_prefix_caching = settings.enable_prefix_caching
    properties = loading.plugin_properties(settings)
    if device == "CPU":
        # The cores are shared with the server and other models; a pinned thread cannot step aside.
        properties.setdefault("ENABLE_CPU_PINNING", "NO")
    try:
        model = path if path.suffix == ".gguf" else path.parent
        return genai().ContinuousBatchingPipeline(model, scheduler, device, properties)
    except Exception as error:
        reason = explain(error).replace(f"{path.parent}{os.sep}", "")
        hint = (
            " It takes whole GGUF files of the llama, qwen2 and qwen3 architectures, in F16, Q8_0, "
            "Q4_0 or Q4_K_M."
        )
        raise LoadError(
            f"OpenVINO GenAI could not load '{path.name}' for {device}."
            f"{hint if path.suffix == '.gguf' else ''} It said: {reason}"
        ) from None


def generation_config(
    sampling: Sampling, *, max_tokens: int, seed: int, stops: tuple[int, ...], grammar: str = ""
) -> Any:
    """Stop strings are not passed on, because the pipeline cuts them at token boundaries."""
    config = genai().GenerationConfig()
    config.max_new_tokens = max_tokens
    config.min_new_tokens = min(sampling.min_tokens, max_tokens)
    config.ignore_eos = sampling.ignore_eos
    config.stop_token_ids = set(stops)
    if stops:
        config.eos_token_id = stops[0]
    config.logprobs = int(sampling.logprobs)
    config.echo = sampling.echo and sampling.logprobs
    if sampling.best_of > 1:
        config.num_beams = sampling.best_of
        config.num_return_sequences = sampling.n
        config.length_penalty = sampling.length_penalty
        return config
    config.repetition_penalty = sampling.repetition_penalty
    config.frequency_penalty = sampling.frequency_penalty
    config.presence_penalty = sampling.presence_penalty
    if sampling.temperature >= _LEAST_TEMPERATURE and sampling.top_p > 1e-6 and sampling.min_p < 1:
        config.do_sample = True
        config.rng_seed = seed % 2**32
        config.temperature = sampling.temperature
        config.top_p = sampling.top_p
        config.min_p = sampling.min_p
        if sampling.top_k > 0:
            config.top_k = sampling.top_k
    if grammar:
        constraint = genai().StructuredOutputConfig()
        constraint.structural_tags_config = grammar
        config.structured_output_config = constraint
    return config
