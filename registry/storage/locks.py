from pathlib import Path

from filelock import FileLock


def lock_beside(folder: Path) -> FileLock:
    """What every process takes before it fills, reads through or removes the folder."""
    return FileLock(folder.with_suffix(".lock"))
