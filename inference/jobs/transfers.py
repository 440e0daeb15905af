"""Moves a job's files to and from the bucket, holding the job's lease meanwhile."""

import logging
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from django.conf import settings

from inference.jobs.lease import Interrupted, Lease
from registry.contract.specs import Compiled, Source
from registry.errors import StorageFailed
from registry.storage import copies, store

logger = logging.getLogger(__name__)

T = TypeVar("T")
_RETRY_SECONDS = 3


def fetch(source: Source, lease: Lease) -> None:
    try:
        _with_lease(lease, "Fetching the files", lambda: copies.fetch(source))
    except StorageFailed as error:
        if not error.transient:
            raise
        logger.warning("Job %d waits. %s", lease.job.pk, error)
        raise Interrupted from None


def share(source: Source, entry: str, lease: Lease) -> Compiled | None:
    if not (settings.STORAGE and entry):
        return None
    return _with_lease(
        lease, "Storing what was compiled", lambda: copies.share_compiled(source, entry)
    )


def keep(source: Path, lease: Lease) -> uuid.UUID:
    """Stores the files. Waits out a bucket outage, since getting them may have taken hours."""
    while True:
        try:
            return _with_lease(lease, "Storing the files", lambda: store.keep(source))
        except StorageFailed as error:
            if not error.transient:
                raise
            logger.warning("Job %d waits. %s", lease.job.pk, error)
            _with_lease(lease, "Waiting for the model storage", lambda: time.sleep(_RETRY_SECONDS))


def _with_lease(lease: Lease, step: str, work: Callable[[], T]) -> T:
    lease.job.step, lease.job.progress = step, None
    thread = ThreadPoolExecutor(1, "vinoteca-transfer")
    outcome = thread.submit(work)
    thread.shutdown(wait=False)
    while not wait([outcome], timeout=0.1).done:
        lease.keep()
    return outcome.result()
