"""Checksums of stored files, read no more often than it takes to trust them."""

import hashlib
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

# Any write shows in a file's change time. A failing disk does not, so its age counts too.
TRUSTED_SECONDS = 86_400


def of_files(root: Path, names: Collection[str]) -> str:
    """Covers names and contents only, so it is the same however the files were packed."""
    total = hashlib.sha256()
    for name in sorted(names):
        with (root / name).open("rb") as file:
            total.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return total.hexdigest()


def recent(root: Path, names: Collection[str], note: Path) -> str:
    """Reads the files only if they have changed since `note` was written, or that is old.

    It is empty if one is missing. All processes share the note, so a check spares the load.
    """
    try:
        stats = [(name, (root / name).stat()) for name in sorted(names)]
    except FileNotFoundError:
        return ""
    metadata = [(name, each.st_ino, each.st_size, each.st_ctime_ns) for name, each in stats]
    state = hashlib.sha256(repr(metadata).encode()).hexdigest()
    with suppress(OSError, ValueError):
        checksum, noted = note.read_text("utf-8").split()
        if noted == state and time.time() - note.stat().st_mtime < TRUSTED_SECONDS:
            return checksum
    checksum = of_files(root, names)
    with suppress(OSError):  # On a full disk, they are read every time.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.unlink(missing_ok=True)  # One that came from a bucket is read-only.
        note.write_text(f"{checksum} {state}", "utf-8")
    return checksum
