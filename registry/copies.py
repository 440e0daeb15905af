"""Makes sure that this machine has a version's files, and drops those of deleted versions."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from registry import store
from registry.errors import Rejected
from registry.importers import checksum_of
from registry.models import Version
from registry.specs import Source

TIDY_SECONDS = 60

_verified: set[Path] = set()  # A copy is read through once in each process.


def fetch(source: Source) -> None:
    """It may take minutes, and needs no database."""
    root = Path(source.root)
    if not settings.STORAGE:
        if not root.is_dir():
            raise Rejected(
                f"The version's files are not in {root}. Every server and worker needs the same "
                "data folder, or the same VINOTECA_STORAGE."
            )
        return
    with FileLock(root.with_suffix(".lock")):
        if not (root.is_dir() and (root in _verified or checksum_of(root) == source.checksum)):
            _download(source, root)
        _verified.add(root)


def drop_deleted() -> None:
    """Whoever deleted a version could free only their own machine's disk."""
    places = [Path(settings.DATA_DIR, name) for name in (store.COPIES, store.CACHE)]
    # Listed before the versions are, so that one which is added meanwhile is not touched.
    found = [path for place in places for path in place.iterdir() if path.is_dir()]
    known = {folder.hex for folder in Version.objects.values_list("folder", flat=True)}
    for path in found:
        if path.name not in known:
            with suppress(OSError):  # Another process on this folder may be doing the same.
                path.with_suffix(".lock").unlink(missing_ok=True)
                shutil.rmtree(path)


def _download(source: Source, root: Path) -> None:
    from registry import bucket

    folder = uuid.UUID(root.name)
    with store.staging() as scratch:
        bucket.get(folder, source.files, draft := scratch / "files")
        if checksum_of(draft) != source.checksum:
            raise Rejected(
                f"The files under {settings.STORAGE.rstrip('/')}/{folder.hex}/ do not match the "
                "version's checksum. Restore them, or delete the version and upload it again."
            )
        store.seal(draft)
        shutil.rmtree(root, ignore_errors=True)
        draft.rename(root)
