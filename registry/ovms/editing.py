"""Adds a model to a config file, or removes one."""

import json
import shutil
from pathlib import Path
from typing import Any

from registry.contract import json_files
from registry.contract.names import check_name
from registry.errors import Rejected
from registry.ovms.schema import Config, ModelConfig
from registry.ovms.values import lowered, values_of


def add_entry(path: Path, entry: dict[str, Any]) -> None:
    check_name(entry["name"])
    values_of(lowered(json_files.convert(entry, ModelConfig, "The model's configuration"))[0], {})
    config = _read(path) if path.exists() else {"model_config_list": []}
    if _without(config, entry["name"]) != config:
        raise Rejected(f"{path} already has a model '{entry['name']}'. Remove it first.")
    config["model_config_list"].append({"config": entry})
    _write(path, config)


def remove_entry(path: Path, name: str) -> None:
    config = _read(path)
    if (rest := _without(config, name)) == config:
        raise Rejected(f"{path} has no model '{name}'.")
    _write(path, rest)


def _without(config: dict[str, Any], name: str) -> dict[str, Any]:
    return config | {
        key: [item for item in config[key] if item.get("config", item)["name"] != name]
        for key in ("model_config_list", "mediapipe_config_list")
        if key in config
    }


def _read(path: Path) -> dict[str, Any]:
    config: dict[str, Any] = json_files.parse(path.read_bytes(), str(path))
    json_files.convert(config, Config, str(path))
    return config


def _write(path: Path, config: dict[str, Any]) -> None:
    """A server may be polling the file, so it is replaced in one step."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(json.dumps(config, indent=4, ensure_ascii=False) + "\n", "utf-8")
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)
