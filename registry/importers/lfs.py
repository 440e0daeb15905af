"""A clone made without Git LFS holds a few lines of text in place of each large file."""

from pathlib import Path

from registry.errors import Rejected


def refuse_pointer(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(64)
    if start.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        raise Rejected(
            f"'{path.name}' is a Git LFS pointer, not the file itself. Run `git lfs install` and "
            "`git lfs pull` in its repository, then upload again."
        )
