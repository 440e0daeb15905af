"""Lists a model's files on this machine.

Logs and caches are left out, or the log line of each check would trigger another check.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from registry.contract.specs import CACHE_FOLDER
from registry.importers.folder import is_clutter
from registry.ovms.remote import Stats

MAX_FILES = 10_000

_LOG = re.compile(r".*\.log([.-][\d-]+)?|nohup\.out", re.I)
_MODELS_FOLDER = re.compile(
    r"\d+_\w+|additional_chat_templates|onnx|openvino|variables|assets|voices"
    r"|(text_encoder|tokenizer)(_\d)?|unet|transformer|vae_decoder|scheduler"  # Of diffusers.
)
_MODELS_FILE = re.compile(
    r".*\.(xml|bin|onnx|pdmodel|pdiparams|pb|pbtxt|tflite|gguf|safetensors|json|jinja|model)"
    r"|(.*/)?(labels|merges|vocab)\.txt|(variables|assets)/.*",
    re.I,
)


def version_files(root: Path) -> Stats:
    """A version's folder holds only the model, so every file but a log is listed."""
    return stats(root, (name for name in _walk(root, ".*") if not _LOG.fullmatch(name)))


def model_files(root: Path, *, deep: bool = True) -> Stats:
    """A folder that is not a version's may hold anything, so only model file types are listed."""
    return stats(root, filter(_MODELS_FILE.fullmatch, _walk(root, _MODELS_FOLDER if deep else "")))


def stats(root: Path, names: Iterable[str]) -> Stats:
    found = {}
    for name in islice(names, MAX_FILES + 1):
        try:
            stat = (root / name).stat()
        except OSError:  # The file has just been deleted, or is a broken link.
            continue
        # Not the inode or the change time: copies of one repository should get the same stamp.
        found[name] = stat.st_size, (stat.st_mtime_ns, stat.st_mode)
    return found


def _walk(root: Path, subfolders: str | re.Pattern[str]) -> Iterator[str]:
    seen = set()
    for folder, children, names in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        children[:] = [
            name
            for name in children
            if re.fullmatch(subfolders, name)
            and not is_clutter(PurePosixPath(name))
            and not _is_server_folder(Path(folder, name))
            and os.path.realpath(Path(folder, name)) not in seen
        ]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)


def _is_server_folder(folder: Path) -> bool:
    """Whether the folder is a server's compile cache or data folder."""
    inner = (os.access(folder / name, os.F_OK) for name in ("broker", "copies"))
    return folder.name == CACHE_FOLDER or all(inner)
