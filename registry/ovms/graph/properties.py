"""A calculator's `plugin_config`: JSON text that mixes the device's properties with GenAI's own."""

from typing import Any

from registry.contract import devices, json_files
from registry.errors import Rejected

_NPU_TOKENS = 1024  # The default room on an NPU, for the prompt and for the answer alike.


def read_properties(text: str, target: str, warnings: list[str]) -> dict[str, Any]:
    """Returns the model settings that the JSON text amounts to."""
    parsed = json_files.parse(text.strip() or "{}", "The graph's plugin_config")
    config = _object(parsed, "plugin_config")
    for device, own in _object(config.pop("DEVICE_PROPERTIES", {}), "DEVICE_PROPERTIES").items():
        if target == "AUTO" or devices.device_type(device) in devices.types(target):
            config |= _object(own, f"DEVICE_PROPERTIES.{device}")
    if config.pop("CACHE_DIR", None):
        warnings.append(
            "CACHE_DIR in the graph's plugin_config is ignored: compiled models go to the server's "
            "own cache; see --cache_dir."
        )

    settings: dict[str, Any] = {}
    if _switch(config, "prompt_lookup"):
        settings["prompt_lookup"] = True
    prompt, answer = _tokens(config, "MAX_PROMPT_LEN"), _tokens(config, "MIN_RESPONSE_LEN")
    if prompt:
        settings["max_prompt_len"] = prompt
    if answer > _NPU_TOKENS and "NPU" in devices.types(target):
        settings["context_length"] = (prompt or _NPU_TOKENS) + answer
    return settings | ({"plugin_config": config} if config else {})


def _object(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Rejected(f'The graph\'s {name} must be a JSON object, such as {{"NUM_STREAMS": 2}}.')
    return value


def _switch(config: dict[str, Any], name: str) -> bool:
    value = str(config.pop(name, False)).lower()
    if value not in ("true", "false", "yes", "no"):  # OpenVINO's own words are YES and NO.
        raise Rejected(f"{name} in the graph's plugin_config must be true or false.")
    return value in ("true", "yes")


def _tokens(config: dict[str, Any], name: str) -> int:
    value = str(config.pop(name, 0))
    if not (value.isdecimal() and len(value) < 10):
        raise Rejected(f"{name} in the graph's plugin_config must be a number of tokens.")
    return int(value)
