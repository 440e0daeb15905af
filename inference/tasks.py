"""Celery's side of jobs. A message carries only an id; the database says what is to be done."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import Task, shared_task, signals
from django.db import DatabaseError, close_old_connections

from inference.jobs.importing import run_import_job
from inference.jobs.warm import run_warm_job
from registry.models import Job
from registry.services import jobs

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
_stopping = threading.Event()
_running: set[str] = set()
# Imports take minutes, so they queue here, one at a time, and never hold up a warm job.
_importer = ThreadPoolExecutor(1, "vinoteca-import")


@shared_task(name=jobs.TASKS[Job.Kind.WARM], bind=True)
def warm(task: Task, job_id: int) -> None:
    _running.add(task.request.id)
    try:
        run_warm_job(job_id, worker=task.request.hostname, stopping=_stopping)
    finally:
        _running.discard(task.request.id)


@shared_task(name=jobs.TASKS[Job.Kind.IMPORT], bind=True)
def import_version(task: Task, job_id: int) -> None:
    if (key := f"import {job_id}") not in _running:  # A job is sent again while it waits.
        _running.add(key)
        _importer.submit(_import, key, job_id, task.request.hostname)


def _import(key: str, job_id: int, worker: str) -> None:
    try:
        if not _stopping.is_set() and (job := jobs.claim(job_id, worker=worker)):
            run_import_job(job, _stopping)
    except Exception:
        logger.exception("Job %d failed, and will be tried again", job_id)
    finally:
        close_old_connections()
        _running.discard(key)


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
