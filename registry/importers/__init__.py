"""Turns what people upload into one tidy folder that holds one model."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from registry.importers import archives, formats
from registry.importers.folder import Folder, Incoming, Limits, files_in
from registry.storage import checksums

__all__ = ["Incoming", "Limits", "Package", "build_package", "checksum_of"]


@dataclass(frozen=True)
class Package:
    root: Path
    entry: str
    format: str
    files: dict[str, int]  # Each path under the root, and its size.
    checksum: str


def build_package(incoming: Iterable[Incoming], scratch: Path, limits: Limits) -> Package:
    """Raises `Rejected`, saying what to do, unless the upload is one whole model."""
    folder = Folder(scratch / "files", limits)
    for file in incoming:
        folder.take(file)
    unpacked = []
    for _ in range(2):  # Twice, because CI systems put their artifacts, archives too, into a zip.
        if not formats.find_models(folder.root):
            unpacked += archives.unpack_all(folder)

    root = _without_wrapping(folder.root)
    model = formats.identify(root, unpacked)
    files = {path.relative_to(root).as_posix(): path for path in files_in(root)}
    return Package(
        root=root,
        entry=model.path.relative_to(root).as_posix(),
        format=model.format,
        files={name: path.stat().st_size for name, path in files.items()},
        checksum=checksum_of(root),
    )


def _without_wrapping(root: Path) -> Path:
    while len(children := list(root.iterdir())) == 1 and children[0].is_dir():
        root = children[0]
    return root


def checksum_of(root: Path) -> str:
    return checksums.of_files(root, [path.relative_to(root).as_posix() for path in files_in(root)])
