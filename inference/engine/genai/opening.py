"""Opens one of GenAI's pipelines on a model's device."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from inference.engine import machine
from inference.engine.errors import LoadError
from inference.engine.graph import cache, loading
from inference.engine.runtime import explain
from registry.contract.serving import ATTENTION_BACKEND
from registry.contract.specs import Source

T = TypeVar("T")


def reading_properties(source: Source) -> dict[str, str]:
    """In a user's own folder, overwriting a mapped file would change the answers, and truncating
    it would kill the process."""
    return {"ENABLE_MMAP": "NO"} if source.place else {}


def require_files(folder: Path, names: Iterable[str], what: str) -> None:
    if missing := [name for name in names if not (folder / name).exists()]:
        raise LoadError(
            f"{what} needs {' and '.join(missing)}. Upload the whole folder that `optimum-cli "
            "export openvino` writes."
        )


def open_on_best_device(
    source: Source, open_on: Callable[[str, dict[str, Any]], T]
) -> tuple[T, str]:
    """`open_on` takes a device and its properties. Also returns the device that worked."""
    path, refusals = Path(source.path), []
    for device in machine.placements(source.settings.target_device):
        with ExitStack() as held:
            properties = _properties(source, device, held)
            try:
                # GenAI accepts "NPU", but not "NPU.0".
                return open_on("NPU" if device == "NPU.0" else device, properties), device
            except LoadError as error:
                refusals.append(str(error))
            except Exception as error:
                said = explain(error).replace(f"{path.parent}{os.sep}", "")
                refusals.append(
                    f"OpenVINO GenAI could not load '{path.name}' for {device}. It said: {said}"
                )
    raise LoadError(" ".join(refusals))


def _properties(source: Source, device: str, held: ExitStack) -> dict[str, Any]:
    chosen = loading.plugin_properties(source.settings, device)
    properties: dict[str, Any] = loading.within_quota(chosen, device) | reading_properties(source)
    properties.pop("enable_save_ov_model", None)  # It would write beside the model's files.
    properties.pop(ATTENTION_BACKEND, None)
    if device == "CPU":
        # The cores are shared with the server and other models, and a pinned thread cannot move
        # to a free one. No compile cache: it gains nothing, and every load rewrites it.
        properties.setdefault("ENABLE_CPU_PINNING", "NO")
    elif source.settings.allow_cache:
        properties["CACHE_DIR"] = str(held.enter_context(cache.entry(source, device)))
    return properties
