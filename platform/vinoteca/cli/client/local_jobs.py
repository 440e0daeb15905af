"""Runs a model's jobs in the command's own process, so that a data folder needs no server."""

import os
import socket
import threading

from django.db import connection

from inference.jobs.lease import Lease
from registry.job_types import CHECK, EVALUATE, IMPORT
from registry.models import Job, Worker
from registry.services import evaluations, jobs


def worker_name() -> str:
    return f"command-{os.getpid()}@{socket.gethostname()}"


class LocalJobs:
    """Takes jobs only while no worker runs. A pull is the exception: its import always runs here,
    where it has this shell's HF_TOKEN, and it fails if the command is interrupted."""

    def __init__(self, name: str, *, pull: bool) -> None:
        kinds = [IMPORT.kind] if pull else [IMPORT.kind, CHECK.kind, EVALUATE.kind]
        self._jobs = Job.objects.under_way().filter(version__model__name=name, kind__in=kinds)
        self._pull = pull
        # The API has already claimed a new pull for this process.
        self._held = self._jobs.filter(state=Job.State.RUNNING, worker=worker_name()).first()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self) -> None:
        if self._pull:
            self._fail("The pull was interrupted. Run it again.")
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            while True:
                if job := self._held or self._claim():
                    self._run_job(job)
                if self._stopping.wait(0 if job else 0.5):
                    return
        finally:
            connection.close()

    def _claim(self) -> Job | None:
        if not self._pull and Worker.objects.live().exists():
            return None
        for number in self._jobs.claimable().order_by("pk").values_list("pk", flat=True):
            if job := jobs.claim(number, worker=worker_name()):
                return job
            jobs.resend_stalled()  # This fails a job that has used all its attempts.
        evaluations.hold_unjudged()
        return None

    def _run_job(self, job: Job) -> None:
        self._held = job
        try:
            Lease(job, self._stopping).run()
        except Exception as error:
            self._fail(f"The {job.type.noun} failed: {error}")
        self._held = None

    def _fail(self, error: str) -> None:
        """Does nothing if the job has already ended."""
        if job := self._held:
            jobs.fail(job, error=error)
