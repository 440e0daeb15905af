"""OVMS's --task and its options. They mean the same as the options of a graph.pbtxt."""

import os
from pathlib import Path
from typing import Any

import click

from registry.contract import serving
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from registry.ovms.graph.options import CEILINGS, IGNORED, REFUSED, RENAMED, USUAL
from vinoteca.cli.options import SWITCH

_KINDS = {
    "text_generation": "generation",
    "embeddings": "embedding",
    "rerank": "rerank",
    "speech2text": "transcription",
    "text2speech": "speech",
    "image_generation": "image_generation",
}
_RENAMED = RENAMED | {"normalize": "normalize_embeddings", "response_parser": "tool_parser"}
_PROPERTIES = ("num_streams", "kv_cache_precision", "model_distribution_policy")
_DRAFTS = ("draft_source_model", "draft_model_path", "draft_eagle3_mode", "prompt_lookup_decoding")
_IGNORED = {
    **IGNORED,
    "prompt_lookup_decoding": "it would rule out some requests; turn on the setting prompt_lookup",
    "idle_unload_timeout_seconds": "a model that flags name stays loaded",
}
_NUMBERS = (
    *("max_num_seqs", "max_num_batched_tokens", "cache_size", "max_prompt_len", "max_length"),
    *("max_allowed_chunks", "cache_interval_multiplier", "idle_unload_timeout_seconds"),
    *("max_num_images_per_prompt", "num_images_per_prompt"),
    *("default_num_inference_steps", "max_num_inference_steps"),
)
_SWITCHES = (
    *("enable_prefix_caching", "dynamic_split_fuse", "enable_tool_guided_generation"),
    *("normalize", "truncate", "mean_pooling", "draft_eagle3_mode", "prompt_lookup_decoding"),
)
_STRINGS = (
    *("pipeline_type", "tool_parser", "reasoning_parser", "response_parser", "pooling"),
    *("model_type", "resolution", "max_resolution", "default_resolution", "guidance_scale"),
    "source_loras",
)

FLAGS: dict[str, dict[str, Any]] = {
    "task": {"type": click.Choice(list(_KINDS))},
    **{name: {} for name in (*_STRINGS, *_PROPERTIES, *_DRAFTS)},
    **{name: {"type": int} for name in _NUMBERS},
    **dict.fromkeys(_SWITCHES, SWITCH),
}


def take(given: dict[str, Any]) -> dict[str, Any]:
    """Removes the task's flags from `given`, and returns them as settings.

    A flag that is an OpenVINO property moves to the `plugin_config` in `given` instead.
    """
    settings: dict[str, Any] = {}
    for name in [name for name in FLAGS if name in given]:
        value = given.pop(name)
        if value == "" or value in USUAL.get(name, ()):
            continue
        if name in REFUSED:
            raise click.UsageError(f"--{name} {value} is not supported. {REFUSED[name]}")
        if name in _IGNORED:
            click.echo(f"Warning: --{name} is ignored, since {_IGNORED[name]}.", err=True)
        elif name not in _PROPERTIES:
            settings |= _checked(name, value)
        elif isinstance(properties := given.setdefault("plugin_config", {}), dict):
            properties[name.upper()] = value
    return settings


def draft_folder_name(repository: str) -> str:
    """Where OVMS keeps a pulled draft, inside the model's folder."""
    return repository.replace("/", "-")


def _checked(name: str, value: Any) -> dict[str, Any]:
    settings: dict[str, Any]
    if name == "task":
        settings = {"kind": _KINDS[value]}
    elif name == "mean_pooling":
        settings = {"pooling": "MEAN"} if value else {}
    elif name == "draft_source_model":
        settings = {"draft_model": draft_folder_name(value)}
    elif name == "draft_model_path":  # A path that is not found from here starts at the model.
        settings = {"draft_model": str(Path(value).absolute()) if os.path.isdir(value) else value}  # noqa: PTH112 (never raises)
    elif (name, value) == ("response_parser", "qwen3"):
        settings = {"tool_parser": "hermes3", "reasoning_parser": "qwen3"}
    else:
        settings = {_RENAMED.get(name, name): min(value, CEILINGS.get(name, value))}
    try:
        check_settings(serving.Settings(**settings))
    except BadSetting as error:
        raise click.UsageError(f"--{name} {value} cannot be used. {error}") from None
    return settings
