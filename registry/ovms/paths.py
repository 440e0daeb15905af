"""Resolves the paths in a config file."""

import os
from pathlib import Path

from registry.ovms.remote import is_url


def resolve(path: str, home: Path) -> str:
    """A relative path starts at `home`. A file saved on Windows may have backslashes."""
    return path if is_url(path) else os.path.normpath(home / path.replace("\\", "/"))
