"""Opens OpenVINO GenAI's pipeline on a model's device, and translates sampling parameters."""

from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from inference.engine.errors import LoadError
from inference.engine.genai.opening import open_on_best_device, reading_properties
from inference.engine.graph import loading
from inference.engine.runtime import genai
from inference.engine.text.types import Sampling
from inference.kinds.generation import vision
from inference.kinds.generation.decoding import in_place, paged_attention, plain
from inference.process import cores
from registry.contract.devices import types
from registry.contract.serving import ATTENTION_BACKEND
from registry.contract.specs import GenerationMetadata, Source

_REQUIRED_FILES = ("openvino_model.xml", "openvino_tokenizer.xml", "openvino_detokenizer.xml")
_LEAST_TEMPERATURE = 1e-4  # Dividing by less overflows, and would pick the same token anyway.


def require_files(source: Source) -> None:
    path = Path(source.path)
    if path.suffix == ".gguf":
        return  # Reading its header checks its parts.
    if vision.is_vision_model(source):
        vision.require_vision_files(source)
    elif missing := [name for name in _REQUIRED_FILES if not path.with_name(name).exists()]:
        raise LoadError(
            f"A language model needs {' and '.join(missing)}, with the .bin of each. Upload the "
            "whole folder that `optimum-cli export openvino` writes, or a GGUF file. To serve "
            "the bare graph, set the model's kind to tensor."
        )


class Opened(NamedTuple):
    pipeline: Any
    device: str
    metadata: GenerationMetadata  # With the device's own limits.


def open_pipeline(source: Source, metadata: GenerationMetadata) -> Opened:
    target = source.settings.target_device
    if target.startswith("HETERO") and "NPU" in types(target):
        raise LoadError("A language model cannot be split with an NPU. Choose NPU alone.")

    def open_on(device: str, properties: dict[str, Any]) -> tuple[Any, GenerationMetadata]:
        if source.extension:
            properties["extensions"] = [source.extension]
        with in_place.openable(source) as model:
            if "NPU" not in types(device):
                pipeline, reason = _batching_or_plain(model, device, source, properties)
                return pipeline, replace(metadata, unbatched=reason)
            limited = replace(
                plain.within_limits(metadata, source.settings), unbatched=plain.ON_NPU
            )
            return _plain(
                model, device, source, properties | plain.length_properties(limited)
            ), limited

    (pipeline, opened_metadata), device = open_on_best_device(source, open_on)
    return Opened(pipeline, device, opened_metadata)


def _plain(model: Path, device: str, source: Source, properties: dict[str, Any]) -> Any:
    kind = genai().VLMPipeline if vision.is_vision_model(source) else genai().LLMPipeline
    return plain.PlainPipeline(kind(model, device, **properties))


def _batching_or_plain(
    model: Path, device: str, source: Source, properties: dict[str, Any]
) -> tuple[Any, str]:
    """Returns the pipeline and, if it is the plain one, the reason. GenAI's LLMPipeline falls back
    after any error. Here a bad setting fails the load, instead of silently slowing the model."""
    if source.settings.plugin_config.get(ATTENTION_BACKEND) == "SDPA":
        reason = plain.ASKED_FOR
    elif paged_attention.expected_missing(device):
        reason = plain.NO_PAGED_ATTENTION
    else:
        try:
            return batching(model, device, source, properties), ""
        except RuntimeError as error:
            if paged_attention.unfit_graph(error):
                reason = plain.UNFIT_GRAPH
            elif paged_attention.missing(device):
                reason = plain.NO_PAGED_ATTENTION
            else:
                raise
    properties = properties | {ATTENTION_BACKEND: "SDPA"}  # Or GenAI would try batching first.
    return _plain(model, device, source, properties), reason


def batching(model: Path, device: str, source: Source, properties: dict[str, Any]) -> Any:
    own: dict[str, Any] = {"prompt_lookup": True} if source.settings.prompt_lookup else {}
    if limit := cores.thread_limit():
        own["sampler_num_threads"] = limit
    for_tokenizer = loading.within_quota(reading_properties(source), "CPU")
    config = genai().SchedulerConfig()
    config.max_num_batched_tokens = source.settings.max_num_batched_tokens
    config.cache_size = source.settings.cache_size
    config.enable_prefix_caching = source.settings.enable_prefix_caching
    return genai().ContinuousBatchingPipeline(
        model, config, device, own | properties, tokenizer_properties=for_tokenizer
    )


def generation_config(
    sampling: Sampling, *, max_tokens: int, seed: int, stops: tuple[int, ...], grammar: str = ""
) -> Any:
    """Stop strings are not passed on, because the pipeline cuts them at token boundaries."""
    config = genai().GenerationConfig()
    config.apply_chat_template = False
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
