"""The staging folder. Every uploaded byte is written here, through one set of checks."""

import errno
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from registry.contract.limits import UPLOAD_FILES
from registry.errors import Rejected

MAX_DEPTH = 32
_INDEX_BYTES_PER_FILE = 2048
_CLUTTER = {"__macosx", "__pycache__", ".git", ".venv", "desktop.ini", "thumbs.db"}


@dataclass(frozen=True)
class Limits:
    max_bytes: int
    max_files: int = field(default_factory=lambda: UPLOAD_FILES.value)


@dataclass(frozen=True)
class Incoming:
    name: str  # A relative path, as the sender spelled it.
    path: Path
    disposable: bool = False  # A temporary file, which may be moved instead of copied.


def files_in(root: Path) -> list[Path]:
    return sorted(path for path in root.rglob("*") if path.is_file())


def mentions(path: Path, text: str) -> bool:
    wanted, tail = text.encode(), b""
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            if wanted in tail + piece:
                return True
            tail = piece[-len(wanted) :]
    return False


def is_clutter(path: PurePath) -> bool:
    """Files that systems and tools leave behind. Hidden files count, as they may hold secrets."""
    hub_bookkeeping = ".cache" in path.parts and path.suffix in (".lock", ".metadata")
    return (
        path.name.startswith(".")
        or hub_bookkeeping
        or any(part.lower() in _CLUTTER for part in path.parts)
    )


def relative_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))  # Some Windows tools write backslashes.
    shown = name.encode(errors="replace").decode()[:200]
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:/", str(path)):
        raise Rejected(
            f"'{shown}' points outside the upload. Pack the model's folder with relative paths."
        )
    if not path.parts or len(path.parts) > MAX_DEPTH or re.search("[\0-\x1f\ud800-\udfff]", name):
        raise Rejected(f"{shown!r} cannot be stored under that name. Rename it and upload again.")
    return path


class Folder:
    """Holds regular files only, never a link, so no name can lead out of it."""

    def __init__(self, root: Path, limits: Limits) -> None:
        root.mkdir()
        self.root = root
        self._limits = limits
        self._bytes = 0
        self._files = 0

    def take(self, file: Incoming) -> None:
        if target := self._reserve(self.root, file.name, file.path.stat().st_size):
            (shutil.move if file.disposable else shutil.copyfile)(file.path, target)

    def write(self, under: Path, name: str, size: int, content: IO[bytes]) -> None:
        """`content` must end at `size`, as the readers of zip and tar members do."""
        if target := self._reserve(under, name, size):
            with target.open("wb") as file:
                shutil.copyfileobj(content, file, 1 << 20)

    def duplicate(self, under: Path, name: str, original: Path) -> None:
        if target := self._reserve(under, name, original.stat().st_size):
            shutil.copyfile(original, target)

    def detach(self, path: Path) -> Path:
        """Moves an archive out of the folder, which frees its name and its share of the size
        limit."""
        self._bytes -= path.stat().st_size
        return path.replace(self.root.with_name("archive"))

    def check_index(self, size: int) -> None:
        """Limits the size of an archive's list of members, which is held in memory."""
        if size > max(self._limits.max_files, 1000) * _INDEX_BYTES_PER_FILE:
            raise self._too_many()

    def _too_many(self) -> Rejected:
        return Rejected(
            f"The upload has more than {self._limits.max_files:,} files. Send only the model, or "
            "start the server with a higher --max_upload_files."
        )

    def _reserve(self, under: Path, name: str, size: int) -> Path | None:
        """Counts a file against the limits and creates it empty. Returns None for clutter."""
        path = relative_path(name)
        self._files += 1
        if self._files > self._limits.max_files:
            raise self._too_many()
        if is_clutter(path):
            return None
        self._bytes += size
        if self._bytes > self._limits.max_bytes:
            raise Rejected(
                f"The upload's files come to more than {self._limits.max_bytes:,} bytes. Send only "
                "the model, or start the server with a higher --max_upload_bytes."
            )
        target = under / path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch(exist_ok=False)
        except (FileExistsError, NotADirectoryError):
            raise Rejected(f"The upload holds '{name}' twice. Send one model at a time.") from None
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            raise Rejected(f"The name '{name[:60]}…' is too long. Rename the file.") from None
        return target
