"""Writes the graph.pbtxt that keeps a pulled model's task and options."""

import json
from typing import Any

from registry.contract import kinds
from registry.errors import Rejected
from registry.ovms.graph.options import CALCULATORS, RENAMED


def write_graph(models_path: str, settings: dict[str, Any]) -> str:
    """`settings` name a kind. The graph holds only what `read_graph` reads."""
    name, calculator = next(
        (name, each)
        for name, each in CALCULATORS.items()
        if each.defaults["kind"] == settings["kind"]
    )
    left = {key: value for key, value in settings.items() if key != "kind"}
    if settings["kind"] == kinds.GENERATION:
        left.setdefault("enable_prefix_caching", True)  # The flag's default is not the graph's.
    properties = dict(left.pop("plugin_config", {}))
    for setting, key in (("max_prompt_len", "MAX_PROMPT_LEN"), ("prompt_lookup", "prompt_lookup")):
        if setting in left:
            properties[key] = left.pop(setting)
    left |= {"models_path": models_path, "plugin_config": properties and json.dumps(properties)}

    lines = []
    for option, option_type in calculator.options.items():
        if (value := left.pop(RENAMED.get(option, option), left.pop(option, {}))) != {}:
            is_enum = isinstance(option_type, tuple)
            text = value.upper() if is_enum else json.dumps(value, ensure_ascii=False)
            lines.append(f"      {option}: {text}\n")
    if left:
        raise Rejected(f"The setting {min(left)} does not apply to the model's task.")
    return (
        f'node {{\n  calculator: "{name}"\n  node_options {{\n'
        f"    [type.googleapis.com/mediapipe.{calculator.message}] {{\n"
        f"{''.join(lines)}    }}\n  }}\n}}\n"
    )
