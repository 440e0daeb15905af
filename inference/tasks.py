"""Celery's side of jobs. A message carries only an id; the database says what is to be done."""

from celery import shared_task

from inference.jobs.worker import Worker
from registry.models import Job
from registry.services.dispatch import TASKS

worker = Worker()


@shared_task(name=TASKS[Job.Kind.CHECK])
def warm(job_id: int) -> None:
    worker.warm(job_id)


@shared_task(name=TASKS[Job.Kind.IMPORT])
def import_version(job_id: int) -> None:
    worker.start_import(job_id)


@shared_task(name=TASKS[Job.Kind.TUNE])
def tune(job_id: int) -> None:
    worker.start_tuning(job_id)
