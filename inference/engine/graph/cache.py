"""The compile cache: in each version's folder, one entry for each way of compiling it.

An entry is used under its lock, because OpenVINO has none and would read a half-written file. It
carries a checksum, because OpenVINO loads damaged weights without a word.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from filelock import Timeout

from inference.engine.runtime import ov
from registry.contract.specs import Source
from registry.storage import checksums
from registry.storage.disks import flush
from registry.storage.locks import lock_beside

logger = logging.getLogger(__name__)

_CHECKSUM_FILE, _LAST_READ_FILE = "checksum", "last-read"
# The cache may lie in a folder that the operator chose, so nothing else there is ours to remove.
_ENTRIES = f"{'[0-9a-f]' * 32}/{'[0-9a-f]' * 8}-*"


@contextmanager
def entry(source: Source, device: str) -> Iterator[Path | Literal[""]]:
    """Yields the folder for OpenVINO's CACHE_DIR. If this entry grows, other entries are evicted
    until the cache is within its limit."""
    with ExitStack() as held:
        if not (path := source.settings.allow_cache and _open(_path(source, device), held)):
            yield ""  # To OpenVINO, an empty path means no cache.
            return
        before = _size(path)
        try:
            yield path
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)
            raise
        _write_checksum(path)
        # An entry for any other device may have just come from the bucket.
        if source.cache_limit and (_size(path) > before or device != "CPU"):
            _prune(path.parents[1], source.cache_limit, spared=path)


def clear(source: Source) -> None:
    if source.keep_cache:
        return
    for path in _folders(Path(source.cache_dir), f"{_key(source)}-*"):
        with lock_beside(path):
            shutil.rmtree(path, ignore_errors=True)


def worth_sharing(source: Source) -> str:
    """The name of the entry in use. Empty for the CPU, where compiling beats a download."""
    if not source.settings.allow_cache:
        return ""
    entries = _folders(Path(source.cache_dir), f"{_key(source)}-*")
    return next((p.name for p in entries if _size(p) and p != _path(source, "CPU")), "")


def drop_others(source: Source) -> None:
    """Frees what was compiled for this version, by this OpenVINO, under earlier settings."""
    for path in _folders(Path(source.cache_dir), f"{_runtime()}-*"):
        if not path.name.startswith(_key(source)):
            _remove_if_unused(path)


def _open(path: Path, held: ExitStack) -> Path | None:
    """Locks the entry, and empties it if it is damaged. None if the cache cannot be used."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held.enter_context(lock_beside(path))
        if _blobs(path) and not _is_intact(path):
            logger.warning("The compile cache's entry %s is damaged, and is made anew", path)
            shutil.rmtree(path)
        path.mkdir(exist_ok=True)
        os.utime(path)
    except OSError as error:
        logger.warning("The compile cache cannot be used: %s", error)
        return None
    return path


def _is_intact(path: Path) -> bool:
    try:
        return (path / _CHECKSUM_FILE).read_bytes() == _checksum(path)
    except OSError:
        return False


def _write_checksum(path: Path) -> None:
    try:
        if not (blobs := _blobs(path)) or _is_intact(path):
            return
        # Otherwise a power cut could leave the checksum on disk without the data.
        for name in blobs:
            flush(path / name)
        (path / _CHECKSUM_FILE).unlink(missing_ok=True)  # A downloaded file is read-only.
        (path / _CHECKSUM_FILE).write_bytes(_checksum(path))
    except OSError as error:
        logger.warning("The compile cache cannot be written: %s", error)
        shutil.rmtree(path, ignore_errors=True)


def _checksum(path: Path) -> bytes:
    return checksums.recent(path, _blobs(path), path / _LAST_READ_FILE).encode()


def _blobs(path: Path) -> list[str]:
    """The compiled model's files, without the kernels that a GPU adds while the model runs."""
    return [blob.name for blob in path.glob("*.blob")]


def _prune(root: Path, limit: int, spared: Path) -> None:
    entries = []
    for path in _folders(root, _ENTRIES):
        with suppress(FileNotFoundError):  # Another process is pruning too.
            entries.append((path.stat().st_mtime, _size(path), path))
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries):  # The least recently used first.
        if total <= limit:
            return
        if path != spared and _remove_if_unused(path):
            total -= size


def _remove_if_unused(path: Path) -> bool:
    """An entry is in use only during a load. Removing it does not harm a loaded model."""
    try:
        with lock_beside(path).acquire(blocking=False):
            shutil.rmtree(path, ignore_errors=True)
    except (Timeout, FileNotFoundError):
        return False
    return True


def _folders(root: Path, pattern: str) -> list[Path]:
    return [path for path in root.glob(pattern) if path.is_dir()]


def _size(path: Path) -> int:
    size = 0
    for file in path.glob("*"):
        with suppress(FileNotFoundError):
            size += 0 if file.name in (_CHECKSUM_FILE, _LAST_READ_FILE) else file.stat().st_size
    return size


def _path(source: Source, device: str) -> Path:
    return Path(source.cache_dir, f"{_key(source)}-{_digest(device)[:8]}")


def _key(source: Source) -> str:
    s = source.settings
    metadata = [source.checksum, s.target_device, s.shape, s.batch_size, s.layout, s.plugin_config]
    metadata += [s.context_length, s.max_prompt_len, s.low_latency_transformation, source.extension]
    metadata += [s.mean, s.scale, s.color_format, s.precision]
    return f"{_runtime()}-{_digest(metadata)[:24]}"


def _runtime() -> str:
    return _digest(ov.get_version())[:8]


def _digest(metadata: object) -> str:
    return hashlib.sha256(msgspec.json.encode(metadata, order="sorted")).hexdigest()
