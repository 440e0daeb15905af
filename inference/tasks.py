"""Celery's side of jobs. A message carries only an id; the database says what is to be done."""

from celery import shared_task

from inference.jobs.worker import Worker
from registry.job_types import JOB_TYPES, JobType

worker = Worker()


def _register(job_type: JobType) -> None:
    @shared_task(name=job_type.task)
    def submit(job_id: int) -> None:
        worker.submit(job_type, job_id)


for _job_type in JOB_TYPES.values():
    _register(_job_type)
