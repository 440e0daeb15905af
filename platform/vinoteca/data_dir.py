"""The data folder, which holds all that a Vinoteca stores."""

import os
import secrets
from pathlib import Path

DEFAULT = "vinoteca-data"
DATABASE = "registry.sqlite3"


def locate() -> Path:
    return Path(os.environ.get("VINOTECA_DATA_DIR") or DEFAULT).expanduser().resolve()


def holds_registry() -> bool:
    return (locate() / DATABASE).exists()


def furnish(root: Path) -> None:
    for name in ("models", "cache", "broker", "tmp"):
        (root / name).mkdir(exist_ok=True)
    key = root / "secret_key"
    if not key.exists():
        draft = root / "tmp" / "secret_key"
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_urlsafe(50))
        draft.rename(key)


def secret_key(root: Path) -> str:
    """Empty before the folder is made; Django refuses to sign anything with that."""
    key = root / "secret_key"
    return key.read_text().strip() if key.exists() else ""
