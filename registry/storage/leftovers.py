"""Removes the files that killed processes and deleted versions have left behind."""

import shutil
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import Error, transaction

from registry.models import Version
from registry.services.changes import await_changes, before_commit
from registry.storage import store

SWEEP_SECONDS = 60
# These match only names that we create: other programs may keep files in the data folder or tmp/.
_ID = "[0-9a-f]" * 32
_SCRATCH = (f"tmp/*{store.STAGING}", "tmp/tmp*.upload*", "broker/*.draft")


def settle(folder: uuid.UUID) -> None:
    """Resolves a folder that is marked as in doubt: keeps it if a version uses it, or else deletes
    it. If the database is unreachable, a later sweep decides."""
    with suppress(Error):
        await_changes()
        if Version.objects.filter(folder=folder).exists():
            store.doubt_mark(folder).unlink(missing_ok=True)
        else:
            store.discard(folder)


def discard_on_commit(folder: uuid.UUID) -> None:
    """Call it inside a change."""
    before_commit(partial(_mark_in_doubt, folder))
    transaction.on_commit(partial(store.discard, folder))


def _mark_in_doubt(folder: uuid.UUID) -> None:
    with suppress(OSError):  # Deleting has to work on a full disk.
        store.doubt_mark(folder).touch()


def sweep() -> None:
    _drop_abandoned()
    _drop_deleted()


def _drop_abandoned() -> None:
    """Does nothing while a process is writing. At any other time, scratch files are abandoned."""
    try:
        with store.nobody_writing():
            scratch = [path for pattern in _SCRATCH for path in settings.DATA_DIR.glob(pattern)]
            marks = list(settings.DATA_DIR.glob(f"tmp/{_ID}.*{store.IN_DOUBT}"))
    except BlockingIOError:
        return
    _remove(scratch)
    for mark in marks:
        if mark == store.doubt_mark(folder := uuid.UUID(mark.name.partition(".")[0])):
            settle(folder)


def _drop_deleted() -> None:
    """Removes this machine's copies and caches of versions that another machine has deleted."""
    patterns = [f"{top}/{_ID}{end}" for top in (store.COPIES, store.CACHE) for end in ("", ".lock")]
    # List the folders before the versions, so that a version added meanwhile keeps its folder.
    found = [path for pattern in patterns for path in settings.DATA_DIR.glob(pattern)]
    known = {folder.hex for folder in Version.objects.values_list("folder", flat=True)}
    _remove([path for path in found if path.stem not in known])


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # Another process may be doing the same.
            shutil.rmtree(path) if path.is_dir() else path.unlink()
