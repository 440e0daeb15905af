"""The folders in which OVMS keeps pulled models: one for each repository, with no versions."""

import os
from collections.abc import Iterator
from pathlib import Path

from registry.contract import kinds
from registry.errors import Rejected
from registry.importers import checkpoints, lfs
from registry.ovms import repository

GRAPH = "graph.pbtxt"
_KINDS = {
    checkpoints.GENERATION_TASK: kinds.GENERATION,
    checkpoints.VISION_CHAT_TASK: kinds.GENERATION,
    checkpoints.WHISPER_TASK: kinds.TRANSCRIPTION,
    checkpoints.TASKS["Model"]: kinds.EMBEDDING,
}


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


def kind_of(place: Path) -> str:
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
