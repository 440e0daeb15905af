"""Checksums of stored files, cached so that large files are seldom read again."""

import hashlib
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

# A write changes a file's ctime, but a failing disk does not, so a cached checksum also expires.
TRUSTED_SECONDS = 86_400


def of_files(root: Path, names: Collection[str]) -> str:
    """Covers names and contents only, so it is the same however the files were packed."""
    total = hashlib.sha256()
    for name in sorted(names):
        with (root / name).open("rb") as file:
            total.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return total.hexdigest()


def recent(root: Path, names: Collection[str], cache_file: Path) -> str:
    """The files' checksum, taken from `cache_file` unless they have changed or it has expired.

    It is empty if a file is missing. Processes share the cache, so a load reuses a check's result.
    """
    try:
        stats = [(name, (root / name).stat()) for name in sorted(names)]
    except FileNotFoundError:
        return ""
    metadata = [(name, each.st_ino, each.st_size, each.st_ctime_ns) for name, each in stats]
    state = hashlib.sha256(repr(metadata).encode()).hexdigest()
    with suppress(OSError, ValueError):
        checksum, cached_state = cache_file.read_text("utf-8").split()
        if cached_state == state and time.time() - cache_file.stat().st_mtime < TRUSTED_SECONDS:
            return checksum
    checksum = of_files(root, names)
    with suppress(OSError):  # On a full disk, the files are read every time.
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        cache_file.unlink(missing_ok=True)  # The file is read-only if it came from a bucket.
        cache_file.write_text(f"{checksum} {state}", "utf-8")
    return checksum
