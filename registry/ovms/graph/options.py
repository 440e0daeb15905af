"""The calculators that wrap one model, and what each of their options means here."""

from typing import Any, NamedTuple

from registry.contract.kinds import (
    EMBEDDING,
    GENERATION,
    IMAGE_GENERATION,
    RERANK,
    SPEECH,
    TRANSCRIPTION,
)
from registry.contract.serving import ceilings


class Calculator(NamedTuple):
    message: str
    options: dict[str, Any]  # Maps each option to its type, or to an enum's values.
    defaults: dict[str, Any]  # The settings whose default in OVMS differs from ours.


_COMMON = {"models_path": str, "plugin_config": str}
_ENCODER = _COMMON | {"target_device": str, "max_length": int}
_LANGUAGE = _COMMON | {
    "device": str,
    "max_num_batched_tokens": int,
    "max_num_seqs": int,
    "cache_size": int,
    "enable_prefix_caching": bool,
    "best_of_limit": int,
    "max_tokens_limit": int,
    "pipeline_type": ("AUTO", "LM", "LM_CB", "VLM", "VLM_CB", "OMNI"),
    "tool_parser": str,
    "reasoning_parser": str,
    "response_parser": str,
    "enable_tool_guided_generation": bool,
    "chat_template_mode": ("JINJA", "MINJA"),
    "dynamic_split_fuse": bool,
    "block_size": int,
    "cache_interval_multiplier": int,
    "cache_eviction_config": dict,
    "sparse_attention_config": dict,
    "generation_config_path": str,
    "draft_models_path": str,
    "draft_device": str,
    "draft_max_num_batched_tokens": int,
    "draft_max_num_seqs": int,
    "draft_cache_size": int,
    "draft_block_size": int,
    "draft_dynamic_split_fuse": bool,
    "draft_eagle3_mode": bool,
}
_AUDIO = _COMMON | {"target_device": str}
_IMAGES = _COMMON | {
    **dict.fromkeys(("device", "resolution", "max_resolution", "default_resolution"), str),
    "max_num_images_per_prompt": int,
    "default_num_inference_steps": int,
    "max_num_inference_steps": int,
    "num_images_per_prompt": int,
    "guidance_scale": float,
    "lora_adapters": ["Unread"],
    "composite_lora_adapters": ["Unread"],
}
_POOLINGS = ("CLS", "LAST", "MEAN")

CALCULATORS = {
    "HttpLLMCalculator": Calculator(
        "LLMCalculatorOptions",
        _LANGUAGE,
        {"kind": GENERATION, "enable_prefix_caching": False, "best_of_limit": 20},
    ),
    "EmbeddingsCalculatorOV": Calculator(
        "EmbeddingsCalculatorOVOptions",
        _ENCODER | {"normalize_embeddings": bool, "truncate": bool, "pooling": _POOLINGS},
        {"kind": EMBEDDING, "normalize_embeddings": True},
    ),
    "RerankCalculatorOV": Calculator(
        "RerankCalculatorOVOptions",
        _ENCODER | {"max_allowed_chunks": int, "max_position_embeddings": int},
        {"kind": RERANK, "max_allowed_chunks": 10_000},
    ),
    "S2tCalculator": Calculator(
        "S2tCalculatorOptions", _AUDIO | {"enable_word_timestamps": bool}, {"kind": TRANSCRIPTION}
    ),
    "T2sCalculator": Calculator(
        "T2sCalculatorOptions",
        _AUDIO | {"voices": ["Unread"], "speed_min": float, "speed_max": float},
        {"kind": SPEECH},
    ),
    "ImageGenCalculator": Calculator(
        "ImageGenCalculatorOptions",
        _IMAGES,
        {"kind": IMAGE_GENERATION, "max_resolution": "4096x4096"},
    ),
}

# An option that is in none of the tables below maps to the setting of the same name.
RENAMED = {
    "device": "target_device",
    "draft_models_path": "draft_model",
    "max_length": "context_length",
    "max_position_embeddings": "context_length",
}
# These values describe what Vinoteca does anyway, so they need no warning.
USUAL: dict[str, tuple[object, ...]] = {
    "pipeline_type": ("AUTO", "LM_CB", "VLM_CB"),
    "enable_word_timestamps": (True, False),
    "model_type": ("kokoro", "speecht5"),
    "num_images_per_prompt": (1,),
    "speed_min": (0.25,),
    "speed_max": (4.0,),
    "chat_template_mode": ("JINJA",),
    "dynamic_split_fuse": (True,),
    "enable_tool_guided_generation": (False,),
    "draft_eagle3_mode": (False,),
}
IGNORED = {
    "voices": "each voices/NAME.bin in the model's folder is a voice",
    **dict.fromkeys(("speed_min", "speed_max"), "speed may be from 0.25 to 4"),
    "num_images_per_prompt": "a request's images are made one after another",
    "guidance_scale": "it is the model's own, unless a request gives one",
    **dict.fromkeys(
        (
            *("draft_max_num_batched_tokens", "draft_max_num_seqs", "draft_cache_size"),
            *("draft_block_size", "draft_dynamic_split_fuse"),
        ),
        "the draft model works on one answer at a time, and its cache grows as needed",
    ),
    "draft_eagle3_mode": "a draft has to be a whole language model",
    "dynamic_split_fuse": "a long prompt is always read over several steps",
    "block_size": "the device chooses the KV cache's block size",
    "cache_interval_multiplier": "OpenVINO GenAI's default is used",
    "chat_template_mode": "templates always run in Jinja",
    "enable_tool_guided_generation": "a call is held to its tool's schema when the request forces "
    "it or marks the tool as strict",
}
_EXACT = "Remove it, and answers will come from full attention, which takes more memory and time."
REFUSED = {
    "pipeline_type": "Only text and images go in, and only text comes out. Use AUTO.",
    **dict.fromkeys(
        ("lora_adapters", "composite_lora_adapters", "source_loras"),
        "Merge the adapter into the model before you export it.",
    ),
    "cache_eviction_config": _EXACT,
    "sparse_attention_config": _EXACT,
    "generation_config_path": "Remove it, and copy that file into the model's folder as "
    "generation_config.json.",
}
# OVMS has no upper bounds. Larger values are lowered to ours, which are too high to matter.
CEILINGS = ceilings(
    *("max_num_seqs", "max_num_batched_tokens"),
    *("max_tokens_limit", "best_of_limit", "max_allowed_chunks"),
    *("max_num_images_per_prompt", "max_num_inference_steps"),
)
