"""Reads a version's files piece by piece, for downloads."""

import os
import tarfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from django.conf import settings

from registry.errors import Rejected, StorageFailed
from registry.models import Version
from registry.ovms import remote
from registry.storage import store

Chunks = Generator[bytes, None, None]

_CHUNK_BYTES = 1 << 20
_TAR_END = bytes(2 * tarfile.BLOCKSIZE)


def file_chunks(version: Version, name: str) -> Chunks:
    """Gives exactly the size that the version lists, or raises. `name` is one of its files."""
    left = version.files[name]
    with closing(_stored_chunks(version, name)) as chunks:
        held = b""  # Held back, so that a file of another size never looks complete.
        for chunk in chunks:
            if (left := left - len(chunk)) < 0:
                break
            if held:
                yield held
            held = chunk
    if left:
        raise StorageFailed(f"'{name}' has changed since {version} was added.", transient=False)
    yield held


def tar_chunks(version: Version, folder: str) -> Chunks:
    for name in version.files if version.place else ():
        _path(version, name)  # Refuses before the first byte is sent.
    for name, size in sorted(version.files.items()):
        with closing(file_chunks(version, name)) as chunks:
            yield _tar_header(version, folder, name) + next(chunks)
            yield from chunks
        yield bytes(-size % tarfile.BLOCKSIZE)
    yield _TAR_END


def tar_size(version: Version, folder: str) -> int:
    return len(_TAR_END) + sum(
        len(_tar_header(version, folder, name)) + size + -size % tarfile.BLOCKSIZE
        for name, size in version.files.items()
    )


def _tar_header(version: Version, folder: str, name: str) -> bytes:
    member = tarfile.TarInfo(f"{folder}/{name}")
    member.size, member.mtime = version.files[name], int(version.created_at.timestamp())
    return member.tobuf(tarfile.PAX_FORMAT)


def _stored_chunks(version: Version, name: str) -> Chunks:
    if settings.STORAGE and not version.place:
        from registry.storage import bucket  # It needs the s3 extra.

        yield from bucket.chunks(version.folder.hex, name, _CHUNK_BYTES)
        return
    try:
        with _path(version, name).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        text = f"'{name}' of {version} cannot be read: {error.strerror}."
        raise StorageFailed(text, transient=False) from None


def _path(version: Version, name: str) -> Path:
    if not version.place:
        return store.files_dir(version.folder) / name
    if not remote.is_url(version.place):
        return _in_own_folder(version, name)
    if not (copy := store.download_dir(version.folder, version.checksum)).is_dir():
        raise Rejected(f"This server has no copy of {version}. Fetch it from {version.place}.")
    return copy / name


def _in_own_folder(version: Version, name: str) -> Path:
    """A config file's version lists whatever lies among its files, and follows links. Only a
    numbered folder is known to hold nothing but the model."""
    root = Path(version.place)
    if root.name.lstrip("0") != str(version.number):
        raise Rejected(
            f"{version} is not in a numbered folder of its own, so other files may be among its "
            f"files. Fetch it from {root}."
        )
    if not (path := Path(os.path.realpath(root / name))).is_relative_to(os.path.realpath(root)):
        raise Rejected(f"'{name}' is a link that leaves the folder of {version}, and is not sent.")
    return path
