"""Where versions' files are kept. Folders are named by id, never by anything that a user typed."""

import fcntl
import logging
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.conf import settings
from django.utils.crypto import salted_hmac

from registry.errors import StorageFailed
from registry.storage.disks import flush

logger = logging.getLogger(__name__)

# Local copies of a bucket's files are kept apart from originals, so that cleanup spares originals.
ORIGINALS, COPIES, CACHE = "models", "copies", "cache"
STAGING, IN_DOUBT = ".staging", ".in-doubt"  # The endings of names in tmp/.


def files_dir(folder: uuid.UUID) -> Path:
    return Path(settings.DATA_DIR, COPIES if settings.STORAGE else ORIGINALS, folder.hex)


def cache_dir(folder: uuid.UUID) -> Path:
    return Path(settings.CACHE_DIR or Path(settings.DATA_DIR, CACHE), folder.hex)


def download_dir(folder: uuid.UUID, stamp: str) -> Path:
    """The local copy of a config file's version whose files are in cloud storage."""
    return Path(settings.DATA_DIR, COPIES, folder.hex, stamp[:16])


def compiled_prefix(folder: uuid.UUID) -> str:
    """Where a bucket holds what was compiled from the folder's files."""
    return f"compiled/{folder.hex}"


def doubt_mark(folder: uuid.UUID) -> Path:
    """A file that exists while it is uncertain whether a version uses the folder.

    A sweep deletes an original only if it has this mark. Each registry signs its own marks, so a
    server that is started on the wrong database deletes no model.
    """
    signature = salted_hmac(IN_DOUBT, folder.hex, algorithm="sha256").hexdigest()[:16]
    return Path(settings.FILE_UPLOAD_TEMP_DIR, f"{folder.hex}.{signature}{IN_DOUBT}")


def writing() -> AbstractContextManager[None]:
    """A shared lock. While any process holds it, tmp/ is not swept."""
    return _locked(fcntl.LOCK_SH)


def nobody_writing() -> AbstractContextManager[None]:
    """The exclusive lock. Raises `BlockingIOError` if any process is inside `writing`."""
    return _locked(fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def staging(owner: uuid.UUID | None = None) -> Iterator[Path]:
    """A scratch folder on the store's own disk, so that `keep` needs only a rename.

    `owner` is a version's folder. Its earlier scratch folders are removed now, and by `discard`.
    """
    if owner:
        _clear_staging(owner)
    place, prefix = settings.FILE_UPLOAD_TEMP_DIR, owner.hex if owner else None
    with writing(), tempfile.TemporaryDirectory(STAGING, prefix, place) as scratch:
        yield Path(scratch)


def seal(source: Path) -> None:
    for path in source.rglob("*"):
        # Weights are memory-mapped, so writing to them would change a running model. But OpenVINO
        # GenAI opens a GGUF file for writing, though it only reads.
        if path.is_file() and path.suffix.lower() != ".gguf":
            path.chmod(0o444)
        flush(path)


def keep(source: Path) -> uuid.UUID:
    """Moves a staged folder into the store. The files reach the disk before any row names them.

    The folder is marked as in doubt. Call `leftovers.settle` before leaving the `staging` block.
    """
    seal(source)
    (mark := doubt_mark(folder := uuid.uuid4())).touch()
    flush(mark.parent)
    if settings.STORAGE:
        from registry.storage import bucket  # It needs the s3 extra.

        try:
            bucket.put(folder.hex, source)
        except StorageFailed as error:
            if not error.transient:
                discard(folder)
            raise
    target = source.rename(files_dir(folder))
    flush(target)
    flush(target.parent)
    return folder


def discard(folder: uuid.UUID) -> None:
    """Safe while the version still runs: mapped files live on until they are unmapped."""
    shutil.rmtree(files_dir(folder), ignore_errors=True)
    shutil.rmtree(download_dir(folder, ""), ignore_errors=True)
    shutil.rmtree(cache_dir(folder), ignore_errors=True)
    _clear_staging(folder)
    if settings.STORAGE:
        from registry.storage import bucket

        try:
            bucket.remove(folder.hex)
            bucket.remove(compiled_prefix(folder))
        except StorageFailed as error:
            logger.warning("The folder %s is unused, but stays. %s", folder.hex, error)
            if error.transient:
                return  # The mark stays, so that a sweep tries again.
    doubt_mark(folder).unlink(missing_ok=True)


@contextmanager
def _locked(mode: int) -> Iterator[None]:
    with Path(settings.DATA_DIR, "tmp.lock").open("a+b") as file:
        fcntl.flock(file, mode)
        yield


def _clear_staging(owner: uuid.UUID) -> None:
    for scratch in Path(settings.FILE_UPLOAD_TEMP_DIR).glob(f"{owner.hex}*"):
        shutil.rmtree(scratch, ignore_errors=True)
