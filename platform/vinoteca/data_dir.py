"""The data folder. By default it holds all that a Vinoteca stores."""

import os
from pathlib import Path

DEFAULT = "vinoteca-data"
DATABASE = "registry.sqlite3"


def locate() -> Path:
    return Path(os.environ.get("VINOTECA_DATA_DIR") or DEFAULT).expanduser().resolve()


def holds_registry() -> bool:
    elsewhere = os.environ.get("DATABASE_URL") or os.environ.get("DATABASE_URL_FILE")
    return bool(elsewhere) or (locate() / DATABASE).exists()


def create_subfolders(root: Path) -> None:
    for name in ("models", "copies", "cache", "broker", "locks", "tmp"):
        (root / name).mkdir(exist_ok=True)
