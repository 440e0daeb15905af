"""A clone made without Git LFS holds a few lines of text in place of each large file."""

from pathlib import Path

from registry.errors import Rejected


def is_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs")


def refuse_pointer(path: Path) -> None:
    if is_pointer(path):
        raise Rejected(
            f"'{path.name}' is a Git LFS pointer, not the file itself. Run `git lfs install` and "
            "`git lfs pull` in its repository, then upload again."
        )
