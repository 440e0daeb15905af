"""Reads a tar archive's members. By itself, `tarfile` reads and keeps headers of any size."""

import tarfile
from collections.abc import Iterator
from typing import Any

from registry.errors import Rejected

MAX_HEADER_BYTES = 32 << 10  # For one member's long names, attributes and map of holes.


class Tar(tarfile.TarFile):
    header_bytes = 0  # The total for all members so far.

    def __iter__(self) -> Iterator[tarfile.TarInfo]:
        """Works only once, since each member is forgotten when the next member is read."""
        while member := self.next():
            if member.size < 0:
                raise tarfile.ReadError
            yield member
            self.members: list[tarfile.TarInfo] = []
            self.pax_headers = {}

    def next(self) -> tarfile.TarInfo | None:
        stream, headers = self.fileobj, _HeaderReader(self.fileobj)
        self.fileobj: Any = headers
        try:
            return super().next()
        finally:
            self.fileobj = stream
            self.header_bytes += headers.size


class _HeaderReader:
    """Wraps the archive's stream to limit the bytes of one member's headers."""

    def __init__(self, stream: Any) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self.size = 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_HEADER_BYTES - self.size:
            raise Rejected(
                f"A file in the tar archive has more than {MAX_HEADER_BYTES:,} bytes of headers. "
                "Pack it again, with `tar --no-xattrs` and without --sparse, or as a zip."
            )
        self.size += size
        return bytes(self._read(size))
