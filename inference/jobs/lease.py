"""A worker's hold on the job that it is running."""

import logging
import threading
import time
from collections.abc import Collection
from pkgutil import resolve_name

from django.db import Error, connection

from registry.errors import Rejected
from registry.models import Job
from registry.services import jobs

logger = logging.getLogger(__name__)

_RENEW_SECONDS = jobs.LEASE.total_seconds() / 5
_POLL_SECONDS = 0.5


class Interrupted(Exception):
    """The job goes back to the queue without failing, unless it was stopped or taken over."""


class Lease:
    def __init__(self, job: Job, stopping: threading.Event, devices: Collection[str] = ()) -> None:
        self.job = job
        self.devices = devices  # The devices that the worker has.
        self._stopping = stopping
        self._renewed = self._polled = time.monotonic()
        self._saved: object = None

    def run(self) -> None:
        """Runs the claimed job. The runner records success, or raises `Rejected` to fail."""
        job = self.job
        try:
            resolve_name(job.type.runner)(self)
        except Interrupted:
            jobs.release(job)
        except (Rejected, OSError) as error:
            jobs.fail(job, error=str(error))
            logger.info("The %s of %s failed: %s", job.type.noun, job.version, error)

    def keep(self) -> None:
        """Call several times a second. Saves progress, and raises `Interrupted` on a stop."""
        if self._stopping.is_set():
            raise Interrupted
        if time.monotonic() - self._polled < _POLL_SECONDS:
            return
        state = self.job.step, self.job.progress
        try:
            if state == self._saved and time.monotonic() - self._renewed < _RENEW_SECONDS:
                held = jobs.is_held(self.job)  # A read, which costs far less than a renewal.
            else:
                held = jobs.renew(self.job)
                self._renewed, self._saved = time.monotonic(), state
            if not held:
                raise Interrupted
        except Error:  # No worker takes over a job during a database outage, or soon after one.
            connection.close()
        self._polled = time.monotonic()
