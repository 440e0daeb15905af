"""Reads the registry's and the disks' state for /metrics, so that a scrape waits for neither."""

import shutil
import time
from collections import Counter
from pathlib import Path

from django.conf import settings

from inference.dataplane.metrics.replica import Disk, Health, RegistryCounts
from inference.engine.lifecycle.pool import Pool
from registry.models import Job, Revision, Worker
from registry.reports.status import open_jobs

READ_SECONDS = 2
# A database that has frozen raises no error: the reading just never ends.
STALE_SECONDS = 10

_OPEN = (Job.State.QUEUED, Job.State.RUNNING, Job.State.FAILED)


class HealthReader:
    """Call each `read_` method on its own thread, since either may hang."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._counts: RegistryCounts | None = None
        self._counted_at = 0.0
        self._disks: dict[str, Disk] = {}

    def latest(self) -> Health:
        fresh = time.monotonic() - self._counted_at < STALE_SECONDS
        return Health(self._counts if fresh else None, self._disks)

    def read_registry(self) -> None:
        counts = None
        try:
            workers = Counter(each.status for each in Worker.objects.recent().with_silence())
            jobs = Counter(open_jobs().order_by().values_list("state", flat=True))
            counts = RegistryCounts(
                revision_lag=max(0, Revision.current() - self._pool.snapshot.revision),
                workers={status: workers[status] for status in ("live", "lost")},
                jobs={state.value: jobs[state] for state in _OPEN},
            )
        finally:
            self._counts, self._counted_at = counts, time.monotonic()

    def read_disks(self) -> None:
        folders = {"data": settings.DATA_DIR, "cache": settings.CACHE_DIR}
        disks = {}
        try:
            for name, folder in folders.items():
                if folder:  # A cache may be deleted at any time, and its disk is still there.
                    usage = shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents))))
                    disks[name] = Disk(usage.free, usage.total)
        finally:
            self._disks = disks
