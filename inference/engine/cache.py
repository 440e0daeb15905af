"""The compile cache: in each version's folder, one entry for each way of compiling it."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from inference.engine.runtime import ov
from registry.specs import Source


@contextmanager
def entry(source: Source) -> Iterator[Path]:
    """Holds the entry's lock, because OpenVINO has none and would read a half-written file."""
    folder = Path(source.cache_dir)
    folder.mkdir(parents=True, exist_ok=True)
    key = _key(source)
    with FileLock(folder / f"{key}.lock"):
        yield folder / key


def clear(source: Source) -> None:
    with entry(source) as path:
        shutil.rmtree(path, ignore_errors=True)


def drop_others(source: Source) -> None:
    """Frees what was compiled for this version under earlier settings."""
    with entry(source) as path:
        for other in path.parent.iterdir():
            if other != path and other.is_dir():
                shutil.rmtree(other, ignore_errors=True)


def _key(source: Source) -> str:
    s = source.settings
    facts = [ov.get_version(), s.target_device, s.shape, s.batch_size, s.layout, s.plugin_config]
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:32]
