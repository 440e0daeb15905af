"""The folders in which OVMS keeps pulled models: one for each repository, with no versions."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from registry.contract import kinds
from registry.errors import Rejected
from registry.importers import checkpoints, lfs
from registry.ovms import repository
from registry.ovms.graph.reading import Graph, read_graph
from registry.ovms.graph.writing import write_graph
from registry.ovms.paths import resolve

GRAPH = "graph.pbtxt"
_KINDS = {
    checkpoints.GENERATION_TASK: kinds.GENERATION,
    checkpoints.VISION_CHAT_TASK: kinds.GENERATION,
    checkpoints.WHISPER_TASK: kinds.TRANSCRIPTION,
    checkpoints.TASKS["Model"]: kinds.EMBEDDING,
}


def model_in(folder: Path) -> Path:
    """The file or folder that the folder's graph names, or else the folder."""
    graph = _graph(folder)
    return Path(resolve(graph.models_path, folder)) if graph else folder


def update_graph(folder: Path, place: Path, settings: dict[str, Any]) -> bool:
    """Keeps the options that `settings` do not replace. False if the model's task is not known."""
    old = _graph(folder)
    kept = {"kind": _kind_of(place), "target_device": "AUTO"}
    if old and settings.get("kind") in (None, old.settings["kind"]):
        kept = old.settings
        if kept | settings == kept and place == model_in(folder):
            return True
    if not (settings := kept | settings)["kind"]:
        return False
    text = write_graph(f"./{os.path.relpath(place, folder)}".removesuffix("."), settings)
    if old:
        (folder / GRAPH).replace(folder / f"{GRAPH}.bak")
    (folder / GRAPH).write_text(text, "utf-8")
    return True


def _graph(folder: Path) -> Graph | None:
    path = folder / GRAPH
    return read_graph(path.read_text("utf-8-sig", "replace")) if path.is_file() else None


def is_present(place: Path) -> bool:
    """Whether a model's folder, or its GGUF file, is there. Raises `Rejected` if it is unusable."""
    if not place.exists() or (place.is_dir() and not any(place.iterdir())):
        return False
    listing = repository.list_one(str(place))
    # OVMS clones a repository, and then replaces each pointer with the file.
    pointers = (name for name in listing.files if lfs.is_pointer(Path(listing.place, name)))
    if fault := listing.fault or next(
        (f"{name} is not fully downloaded." for name in pointers), ""
    ):
        raise Rejected(f"{fault} To pull it again into {listing.place}, add --overwrite_models.")
    return True


def _kind_of(place: Path) -> str:
    """The kind of a model that one of OVMS's tasks serves, or an empty text."""
    listing = repository.list_one(str(place))
    if listing.entry.lower().endswith(".gguf"):
        return kinds.GENERATION
    if "model_index.json" in listing.files:
        return kinds.IMAGE_GENERATION
    if "config.json" not in listing.files:
        return ""
    config = checkpoints.read_config(place / "config.json")
    modules = (place / "modules.json").read_text("utf-8") if "modules.json" in listing.files else ""
    task = checkpoints.task_of(config, modules)
    if task == "text-classification" and len(config.get("id2label") or ()) == 1:
        return kinds.RERANK
    return kinds.SPEECH if config.get("model_type") == "speecht5" else _KINDS.get(task or "", "")


def model_folders(root: Path) -> Iterator[str]:
    """The folders under `root` that a config file can name as a base_path."""
    for folder, children, files in os.walk(root):
        children[:] = sorted(name for name in children if not name.startswith("."))
        numbered = (str(Path(folder, name)) for name in children if name.isdecimal())
        if GRAPH in files or any(not repository.list_one(each).fault for each in numbered):
            children.clear()
            yield Path(folder).relative_to(root if Path(folder) != root else root.parent).as_posix()
