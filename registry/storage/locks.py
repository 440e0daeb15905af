from pathlib import Path

from filelock import FileLock


def lock_beside(folder: Path) -> FileLock:
    """The lock that a process must hold while it writes, reads or removes the folder."""
    return FileLock(folder.with_suffix(".lock"))
