"""Writes the registry as a config.json with a model repository."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from registry import policy, snapshots
from registry.contract.kinds import TENSOR
from registry.contract.serving import FIELDS
from registry.errors import Rejected
from registry.models import Model, Version
from registry.ovms.schema import SETTINGS
from registry.ovms.values import default_of
from registry.pipelines.definition import Library
from registry.storage import copies

# We read these two from a config file, but OVMS refuses a file with a key that it does not know.
_OVMS_KEYS = [key for key in SETTINGS if key not in ("isolation", "runtime")]


def export_to(folder: Path) -> list[str]:
    """Writes everything or nothing. Returns notes on what a config file cannot express."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise Rejected(f"{folder} is not empty. Name a new folder.")
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.absolute().parent) as scratch:
            (draft := Path(scratch, "export")).mkdir()
            notes = _write(draft)
            draft.replace(folder)
    except OSError as error:
        raise Rejected(f"Nothing was exported: {error}") from None
    return notes


def _write(root: Path) -> list[str]:
    models, pipelines, notes = [], [], []
    libraries: dict[str, Library] = {}
    for model in Model.objects.prefetch_related("versions"):
        versions = {each.number: each for each in model.versions.all()}
        default = versions.get(model.plan().main)
        if not (model.enabled and default and (info := default.info)):
            notes.append(f"'{model}', which serves nothing by default.")
            continue
        if lost := _not_exportable(model, default):
            notes.append(f"these parts of '{model}': {', '.join(lost)}.")
        if blueprint := info.pipeline:
            pipelines.append(blueprint.definition)
            libraries |= blueprint.libraries
            continue
        if info.kind != TENSOR:
            notes.append(f"a graph.pbtxt for '{model}'. Vinoteca needs none, but OVMS does.")
        base = f"models/{model.name.replace('/', '@')}"  # Never inside another model's folder.
        for number in model.ready_numbers():
            _copy_files(versions[number], root / base / str(number))
        models.append(
            {"config": {"name": model.name, "base_path": base, **_config_keys(model, default)}}
        )
    config = {
        "model_config_list": models,
        **({"custom_node_library_config_list": [*libraries.values()]} if libraries else {}),
        **({"pipeline_config_list": pipelines} if pipelines else {}),
    }
    text = json.dumps(msgspec.to_builtins(config), indent=2, ensure_ascii=False)
    (root / "config.json").write_text(f"{text}\n", "utf-8")
    return notes


def _config_keys(model: Model, default: Version) -> dict[str, Any]:
    """The settings that the default version is serving with, except those left at their default."""
    values, plan = msgspec.to_builtins(default.settings), model.plan()
    values["model_version_policy"] = model.model_version_policy
    # In a file, the highest version that the policy selects answers, even an optimized one.
    selected = policy.choose(model.model_version_policy, model.ready_numbers())
    if default.number != max(selected, default=0):
        numbers = sorted(number for number in plan.wanted if number <= default.number)
        values["model_version_policy"] = {"specific": {"versions": numbers}}
    return {key: values[key] for key in _OVMS_KEYS if values[key] != default_of(key)}


def _not_exportable(model: Model, default: Version) -> list[str]:
    own = [field for field in FIELDS if field not in _OVMS_KEYS]
    lost = [field for field in own if getattr(default.settings, field) != default_of(field)]
    lost += [field for field in ("load_on_demand", "require_promotion") if getattr(model, field)]
    return lost + [f"the alias {alias}" for alias in model.aliases]


def _copy_files(version: Version, target: Path) -> None:
    assert version.settings
    copies.fetch(source := snapshots.source(version, version.settings))
    for name in source.files:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(source.root, name), target / name)
