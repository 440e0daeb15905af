"""A worker's life: it finds its devices, says that it is there, runs jobs and hands them back."""

import logging
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from django.db import Error, connection

from inference.jobs.check.check_job import run_check_job
from inference.jobs.importing.import_job import run_import_job
from inference.jobs.tuning.job import run_tune_job
from inference.process.children import module_command
from inference.routines import repeat
from registry import models
from registry.models.processes import HEARTBEAT
from registry.services import jobs, processes
from registry.storage import leftovers

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
# After a start or an outage of the database, the others get this long to show that they live.
GATHERING_SECONDS = 15

Run = Callable[[models.Job, threading.Event], None]


class Worker:
    def __init__(self) -> None:
        self.name = f"worker-{os.getpid()}@{socket.gethostname()}"
        self.devices: dict[str, str] = {}
        self._stopping = threading.Event()
        self._running: list[int] = []
        self._routines: list[threading.Thread] = []
        # Imports and tunings take minutes, so they queue here and never hold up a check. They
        # run one at a time, so that none blurs a tuning's figures.
        self._long_thread = ThreadPoolExecutor(1, "vinoteca-long-job")
        self._long_jobs: set[int] = set()
        self._sweeping_since: float | None = None

    def find_devices(self) -> None:
        """In a child process, so that neither OpenVINO nor a driver ever lives in this one."""
        output = subprocess.check_output(module_command("inference.engine.machine"))
        self.devices = msgspec.json.decode(output)

    def start(self, heartbeat_file: Path | None = None) -> None:
        def beat() -> None:
            processes.beat(models.Worker, self.name, devices=self.devices)
            if heartbeat_file:
                heartbeat_file.touch()

        with suppress(Error):  # A database that is locked or full is waited for.
            beat()  # Here, so that a heartbeat file that cannot be written stops the start.
        self._routines = [
            repeat(beat, HEARTBEAT.total_seconds(), self._stopping, what="report to the registry"),
            repeat(self._sweep, SWEEP_SECONDS, self._stopping, what="look for lost jobs"),
            repeat(leftovers.sweep, leftovers.SWEEP_SECONDS, self._stopping, what="tidy the disk"),
        ]

    def stop(self) -> None:
        """Returns once it holds no job. It then has nothing to lose by exiting."""
        self._stopping.set()
        while self._running:
            time.sleep(0.02)
        for thread in self._routines:
            thread.join(1)
        with suppress(Error):  # Its heartbeat lapses by itself.
            processes.leave(models.Worker, self.name)

    def warm(self, job_id: int) -> None:
        self._run(job_id, run_check_job, self.devices)

    def start_import(self, job_id: int) -> None:
        self._start_long(job_id, run_import_job, None)

    def start_tuning(self, job_id: int) -> None:
        self._start_long(job_id, partial(run_tune_job, present=self.devices), self.devices)

    def _start_long(self, job_id: int, run: Run, present: dict[str, str] | None) -> None:
        if job_id not in self._long_jobs:  # A job is sent again while it waits.
            self._long_jobs.add(job_id)
            work = self._long_thread.submit(self._run, job_id, run, present)
            work.add_done_callback(lambda _: self._long_jobs.discard(job_id))

    def _sweep(self) -> None:
        since, self._sweeping_since = self._sweeping_since or time.monotonic(), None
        jobs.resend_stalled(settled=time.monotonic() - since > GATHERING_SECONDS)
        self._sweeping_since = since

    def _run(self, job_id: int, run: Run, present: dict[str, str] | None) -> None:
        self._running.append(job_id)
        try:
            stopping = self._stopping.is_set()
            if not stopping and (job := jobs.claim(job_id, worker=self.name, present=present)):
                run(job, self._stopping)
        except Exception as error:
            unforeseen = not isinstance(error, Error)
            logger.error("Job %d will be tried again: %s", job_id, error, exc_info=unforeseen)
        finally:
            connection.close()
            self._running.remove(job_id)
