"""Turns the keys of an entry or a graph into a model's settings. Older OVMS spellings work too."""

import re
from typing import Any

import msgspec

from registry import policy
from registry.contract.serving import DEFAULTS, FIELDS, Settings, ceilings
from registry.contract.validation import check_settings
from registry.errors import BadSetting, Rejected
from registry.ovms.schema import SETTINGS, ModelConfig

_RENAMED = {
    "CPU_THROUGHPUT_STREAMS": "NUM_STREAMS",
    "GPU_THROUGHPUT_STREAMS": "NUM_STREAMS",
    "CPU_THREADS_NUM": "INFERENCE_NUM_THREADS",
}
_AUTOMATIC_STREAMS = ("CPU_THROUGHPUT_AUTO", "GPU_THROUGHPUT_AUTO", "AUTO")
_CEILINGS = ceilings(*(name for name in SETTINGS if name in FIELDS))


def default_of(field: str) -> Any:
    return policy.default_policy() if field == "model_version_policy" else getattr(DEFAULTS, field)


def lowered(config: ModelConfig) -> tuple[ModelConfig, list[str]]:
    """Lowers the numbers that OVMS allows but our bounds do not. Returns a warning for each."""
    over = {key: most for key, most in _CEILINGS.items() if (getattr(config, key) or 0) > most}
    warnings = [f"Its {key} is lowered to the limit, {most:,}." for key, most in over.items()]
    return msgspec.structs.replace(config, **over), warnings


def values_of(config: ModelConfig, overrides: dict[str, Any]) -> dict[str, Any]:
    """Every setting that the file controls, including defaults. `overrides` come from a graph."""
    stated = {key: value for key in SETTINGS if (value := getattr(config, key)) is not None}
    values = {key: default_of(key) for key in SETTINGS} | stated | overrides
    for key, file_type in SETTINGS.items():
        if isinstance(default_of(key), str) and file_type is not str:  # A number or list, as text.
            values[key] = str(values[key]).replace(", ", ",").strip()
    if values["shape"] or values["batch_size"] == "0":
        values["batch_size"] = ""
    values["plugin_config"] = _properties(values["plugin_config"])
    # BATCH: and MULTI: take a count after each device, which only tunes their speed.
    device = re.sub(r"\(\d+\)", "", values["target_device"].upper().replace(" ", ""))
    if device.startswith("MULTI:"):
        values["plugin_config"].setdefault("PERFORMANCE_HINT", "CUMULATIVE_THROUGHPUT")
    values["target_device"] = device.replace("MULTI:", "AUTO:").removeprefix("BATCH:")
    if "draft_device" in values:
        values["draft_device"] = values["draft_device"].upper().replace(" ", "")
    try:
        check_settings(msgspec.convert(values, Settings), from_file=True)
    except BadSetting as error:
        raise Rejected(f"Its {error.field} is not valid. {error}") from None
    try:
        policy.check_policy(values["model_version_policy"])
    except ValueError as error:
        raise Rejected(str(error)) from None
    return values


def _properties(given: dict[str, Any]) -> dict[str, Any]:
    properties = {_RENAMED.get(name, name): value for name, value in given.items()}
    if properties.get("NUM_STREAMS") in _AUTOMATIC_STREAMS:
        del properties["NUM_STREAMS"]
        properties.setdefault("PERFORMANCE_HINT", "THROUGHPUT")
    return properties
