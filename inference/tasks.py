"""Celery's side of jobs. A message carries only an id; the database says what is to be done."""

import logging
import threading
import time
from typing import Any

from celery import Task, shared_task, signals
from django.db import DatabaseError, close_old_connections

from inference.jobs.warm import run_warm_job
from registry.services import jobs

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
_stopping = threading.Event()
_running: set[str] = set()


@shared_task(name=jobs.WARM_TASK, bind=True)
def warm(task: Task, job_id: int) -> None:
    _running.add(task.request.id)
    try:
        run_warm_job(job_id, worker=task.request.hostname, stopping=_stopping)
    finally:
        _running.discard(task.request.id)


def hand_back_jobs() -> None:
    """Returns once this worker holds no job. It then has nothing to lose by exiting."""
    _stopping.set()
    while _running:
        time.sleep(0.02)


@signals.worker_ready.connect
def _start_sweeping(**_: Any) -> None:
    threading.Thread(target=_sweep, name="vinoteca-sweep", daemon=True).start()


@signals.worker_shutting_down.connect
def _stop(**_: Any) -> None:
    _stopping.set()


def _sweep() -> None:
    while not _stopping.is_set():
        try:
            jobs.resend_stalled()
        except DatabaseError as error:
            logger.warning("Could not look for stalled jobs: %s", error)
        close_old_connections()
        _stopping.wait(SWEEP_SECONDS)
