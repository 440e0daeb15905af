"""Removes what killed processes and deleted versions left, and nothing that anyone needs."""

import shutil
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import Error, transaction

from registry import store
from registry.models import Version

SWEEP_SECONDS = 60
# Only names of our own: where /tmp cannot be written, tmp/ stands in for it.
_SCRATCH = (f"tmp/*{store.STAGING}", "tmp/tmp*.upload*", "broker/*.draft")


def settle(folder: uuid.UUID) -> None:
    """A folder in doubt stays if a version has it. Without the database, a sweep decides later."""
    with suppress(Error):
        if Version.objects.filter(folder=folder).exists():
            store.doubt_mark(folder).unlink(missing_ok=True)
        else:
            store.discard(folder)


def discard_on_commit(folder: uuid.UUID) -> None:
    with suppress(OSError):  # A full disk is the best reason to delete.
        store.doubt_mark(folder).touch()
    transaction.on_commit(partial(store.discard, folder))


def sweep() -> None:
    _drop_abandoned()
    _drop_deleted()


def _drop_abandoned() -> None:
    """It does nothing while any process is writing. What is there at another time has no owner."""
    try:
        with store.nobody_writing():
            scratch = [path for pattern in _SCRATCH for path in settings.DATA_DIR.glob(pattern)]
            marks = list(settings.DATA_DIR.glob(f"tmp/{'[0-9a-f]' * 32}{store.IN_DOUBT}"))
    except BlockingIOError:
        return
    _remove(scratch)
    for mark in marks:
        settle(uuid.UUID(mark.stem))


def _drop_deleted() -> None:
    """Whoever deleted a version could free only their own machine's disk."""
    places = [settings.DATA_DIR / name for name in (store.COPIES, store.CACHE)]
    # Listed before the versions are, so that one which is added meanwhile is not touched.
    found = [path for place in places for path in place.glob("*")]
    known = {folder.hex for folder in Version.objects.values_list("folder", flat=True)}
    _remove([path for path in found if path.stem not in known])


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # Another process may be doing the same.
            shutil.rmtree(path) if path.is_dir() else path.unlink()
