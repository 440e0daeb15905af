"""A backup's file: a zip that starts with a header. This module needs no Django."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import msgspec

from registry.errors import Rejected
from registry.storage.disks import flush
from vinoteca import __version__

FORMAT = 1  # The version of the zip's layout. A change to the database needs no new format.
_HEADER = "vinoteca-backup.json"
_FIRST_NAME_AT = 30  # The offset of a zip's first name, which identifies even a truncated backup.


class Header(msgspec.Struct, frozen=True):
    """Every format keeps these fields, so an old release can name the release to upgrade to."""

    format: int
    release: str
    created_at: datetime


class Draft:
    def __init__(self, file: ZipFile, scratch: Path) -> None:
        self._file = file
        self.scratch = scratch  # A private folder, removed when the backup is finished or fails.

    def add(self, name: str, source: Path, *, compress: bool = False) -> None:
        entry = ZipInfo(name, datetime.now(UTC).timetuple()[:6])
        entry.compress_type = ZIP_DEFLATED if compress else ZIP_STORED
        with source.open("rb") as content, self._file.open(entry, "w", force_zip64=True) as member:
            shutil.copyfileobj(content, member, 1 << 20)


@contextmanager
def writing(path: Path) -> Iterator[Draft]:
    """The file appears whole or not at all, and only its owner can read it."""
    if path.exists() and not (path.is_file() and (_is_backup(path) or not path.stat().st_size)):
        raise Rejected(f"{path} exists and is no backup, so it stays. Choose another name.")
    path = path.resolve()
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise Rejected(f"{path.parent} is not a folder that can be written to.")
    with tempfile.TemporaryDirectory(".partial", ".vinoteca-backup-", path.parent) as scratch:
        (draft := Path(scratch, "backup")).touch(0o600)
        with ZipFile(draft, "w") as file:
            header = Header(FORMAT, __version__, datetime.now(UTC))
            file.writestr(_HEADER, msgspec.json.encode(header))
            yield Draft(file, Path(scratch))
        flush(draft)
        draft.replace(path)
    flush(path.parent)


def read_header(path: Path) -> Header:
    with _reading(path) as (_, header):
        return header


def unpack(path: Path, folder: Path) -> Header:
    """Each member is checked against its CRC, and none can land outside the folder."""
    with _reading(path) as (file, header):
        file.extractall(folder)
        return header


def damaged(reason: object) -> Rejected:
    return Rejected(f"The backup is damaged or cut off ({reason}). Use another copy of it.")


def too_new(header: Header) -> Rejected:
    return Rejected(
        f"The backup was made by Vinoteca {header.release}, in a form that is newer than this one "
        f"({__version__}) knows. Upgrade, then restore it."
    )


@contextmanager
def _reading(path: Path) -> Iterator[tuple[ZipFile, Header]]:
    if not (path.is_file() and _is_backup(path)):
        raise Rejected(f"{path} is not a file that `vinoteca backup` made.")
    try:
        with ZipFile(path) as file:
            header = msgspec.json.decode(file.read(_HEADER), type=Header)
            if header.format > FORMAT:
                raise too_new(header)
            yield file, header
    except Rejected:
        raise
    except Exception as error:  # zipfile has a dozen ways to fail on bad bytes.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # Not damage, but a local problem such as a full disk.
        raise damaged(str(error).replace("File is not a zip file", "its end is missing")) from None


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(_FIRST_NAME_AT)
        return file.read(len(_HEADER)) == _HEADER.encode()
