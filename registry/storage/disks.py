import os
from pathlib import Path


def flush(path: Path) -> None:
    """Returns once the file's contents, or the folder's names, would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
