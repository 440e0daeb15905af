"""Reads a version's files piece by piece, for downloads."""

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
        with (_root(version) / name).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        text = f"'{name}' of {version} cannot be read: {error.strerror}."
        raise StorageFailed(text, transient=False) from None


def _root(version: Version) -> Path:
    if not remote.is_url(version.place):
        return Path(version.place or store.files_dir(version.folder))
    if not (copy := store.download_dir(version.folder, version.checksum)).is_dir():
        raise Rejected(f"This server has no copy of {version}. Fetch it from {version.place}.")
    return copy
