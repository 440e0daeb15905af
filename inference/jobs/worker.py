"""A worker finds its devices, sends heartbeats, runs jobs, and requeues them when it stops."""

import logging
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from django.db import Error, connection

from inference.jobs.lease import Lease
from inference.process.children import Child
from inference.routines import repeat
from registry import models
from registry.job_types import JOB_TYPES, JobType
from registry.models.processes import HEARTBEAT
from registry.services import evaluations, jobs, processes, request_log, rollout_progress, webhooks
from registry.storage import leftovers

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
# After a start or a database outage, other processes get this long to send a heartbeat.
SETTLE_SECONDS = 15


class Worker:
    def __init__(self) -> None:
        self.name = f"worker-{os.getpid()}@{socket.gethostname()}"
        self.devices: dict[str, str] = {}
        self._stopping = threading.Event()
        self._routines: list[threading.Thread] = []
        # Each type of job has its own threads, so that no type waits for another's.
        self._pools = {
            kind: ThreadPoolExecutor(job_type.concurrency, f"vinoteca-{kind}")
            for kind, job_type in JOB_TYPES.items()
        }
        self._submitted: set[int] = set()  # Jobs that are running or waiting for a thread.
        self._sweeping_since: float | None = None

    def find_devices(self) -> None:
        """Asks a child process, so that the worker itself never loads OpenVINO or a driver."""
        with closing(Child("inference.engine.machine")) as child:
            (self.devices,) = child.receive(dict[str, str])

    def start(self, heartbeat_file: Path | None = None) -> None:
        def beat() -> None:
            processes.beat(models.Worker, self.name, devices=self.devices)
            if heartbeat_file:
                heartbeat_file.touch()

        with suppress(Error):  # If the database is locked or full, the routine below retries.
            beat()  # Once up front, so that an unwritable heartbeat file fails the start.
        self._routines = [
            repeat(beat, HEARTBEAT.total_seconds(), self._stopping, what="report to the registry"),
            repeat(self._sweep, SWEEP_SECONDS, self._stopping, what="look for lost jobs"),
            repeat(leftovers.sweep, leftovers.SWEEP_SECONDS, self._stopping, what="tidy the disk"),
            repeat(rollout_progress.advance_all, 1, self._stopping, what="advance rollouts"),
            repeat(webhooks.deliver_due, 1, self._stopping, what="call the webhook"),
            repeat(request_log.expire, 60, self._stopping, what="trim the request log"),
        ]

    def stop(self) -> None:
        """Returns once every job is back in the queue, so the process can then exit safely."""
        self._stopping.set()
        while self._submitted:
            time.sleep(0.02)
        for thread in self._routines:
            thread.join(1)
        with suppress(Error):  # If this fails, the heartbeat expires by itself.
            processes.leave(models.Worker, self.name)

    def submit(self, job_type: JobType, job_id: int) -> None:
        """Returns at once. Another worker may claim the job until a thread here is free."""
        if job_id not in self._submitted:  # A queued job's message is sent repeatedly.
            self._submitted.add(job_id)
            self._pools[job_type.kind].submit(self._run, job_id)

    def _sweep(self) -> None:
        since, self._sweeping_since = self._sweeping_since or time.monotonic(), None
        jobs.resend_stalled(settled=time.monotonic() - since > SETTLE_SECONDS)
        self._sweeping_since = since
        evaluations.hold_unjudged()

    def _run(self, job_id: int) -> None:
        try:
            stopping = self._stopping.is_set()
            if not stopping and (job := jobs.claim(job_id, worker=self.name, present=self.devices)):
                Lease(job, self._stopping, self.devices).run()
        except Exception as error:
            unforeseen = not isinstance(error, Error)
            logger.error("Job %d will be tried again: %s", job_id, error, exc_info=unforeseen)
        finally:
            self._submitted.remove(job_id)
            connection.close()
