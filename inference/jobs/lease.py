"""A worker's hold on the job that it is running."""

import threading
import time

from django.db import Error, connection

from registry.models import Job
from registry.services import jobs

_RENEW_SECONDS = jobs.LEASE.total_seconds() / 5
_PROGRESS_SECONDS = 0.5


class Interrupted(Exception):
    """The job is to be handed back, through no fault of its own, or is no longer ours."""


class Lease:
    def __init__(self, job: Job, stopping: threading.Event) -> None:
        self.job = job
        self._stopping = stopping
        self._renewed = time.monotonic()
        self._saved: object = None

    def keep(self) -> None:
        """Call it several times a second. It also saves the job's progress."""
        if self._stopping.is_set():
            raise Interrupted
        state: object = self.job.step, self.job.progress
        due = _RENEW_SECONDS if state == self._saved else _PROGRESS_SECONDS
        if time.monotonic() - self._renewed > due:
            try:
                if not jobs.renew(self.job):
                    raise Interrupted
            except Error:  # While the database is away, and for a while after, nobody takes it.
                connection.close()
                state = None  # So that the next try comes soon.
            self._renewed, self._saved = time.monotonic(), state
