"""A job's life: queued, claimed under a lease, then finished or taken over by another worker."""

import logging
from datetime import timedelta
from functools import partial

import msgspec
from celery import current_app
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from registry.models import Job, Version
from registry.services.changes import change
from registry.serving import Settings
from registry.specs import Findings

logger = logging.getLogger(__name__)

TASKS: dict[str, str] = {Job.Kind.WARM: "vinoteca.warm", Job.Kind.IMPORT: "vinoteca.import"}
MAX_ATTEMPTS = 3
LEASE = timedelta(seconds=15)
RESEND_AFTER = timedelta(seconds=10)


def queue_check(version: Version, *, by: str) -> Job:
    """Queues a warm job or, for a version that lacks its files, the import that leads to one.

    Call it inside a change. A job that has not started yet will see that change too.
    """
    if version.state == Version.State.FAILED:
        version.state = Version.State.PENDING
    version.error = ""
    version.save(update_fields=["state", "error"])
    if version.order:
        kind, pending = Job.Kind.IMPORT, Job.objects.unfinished()
    else:
        kind, pending = Job.Kind.WARM, Job.objects.filter(state=Job.State.QUEUED)
    job, _ = pending.get_or_create(version=version, kind=kind, defaults={"created_by": by})
    transaction.on_commit(partial(_send, job))
    return job


def claim(job_id: int, *, worker: str) -> Job | None:
    """Returns None if the job is finished, gone, or held by a live worker."""
    now = timezone.now()
    with transaction.atomic():
        claimable = Job.objects.claimable().filter(pk=job_id, attempts__lt=MAX_ATTEMPTS)
        if not claimable.update(
            state=Job.State.RUNNING,
            worker=worker,
            attempts=F("attempts") + 1,
            started_at=now,
            lease_until=now + LEASE,
        ):
            return None
        return Job.objects.select_related("version__model").get(pk=job_id)


def renew(job: Job) -> bool:
    """Extends the lease and saves the progress. False means that the job is no longer ours."""
    progress = {"log": job.log, "step": job.step, "progress": job.progress}
    return bool(_held(job).update(lease_until=timezone.now() + LEASE, **progress))


def release(job: Job) -> None:
    """Hands a job back when its worker is told to stop, which is no fault of the job."""
    long_ago = timezone.now() - RESEND_AFTER
    _held(job).update(lease_until=long_ago, sent_at=long_ago, attempts=F("attempts") - 1)


def succeed(job: Job, *, settings: Settings, findings: Findings) -> None:
    with change():
        if finish(job, Job.State.SUCCEEDED):
            Version.objects.filter(pk=job.version_id, passed_job__lt=job.pk).update(
                state=Version.State.READY,
                good_settings=msgspec.to_builtins(settings),
                stored_findings=msgspec.to_builtins(findings),
                passed_job=job.pk,
            )


def fail(job: Job, *, error: str) -> None:
    """A version that was ready stays so, under its last good settings."""
    with change():
        if finish(job, Job.State.FAILED, error) and not _superseded(job):
            version = Version.objects.filter(pk=job.version_id)
            version.update(error=error)
            version.filter(state=Version.State.PENDING).update(state=Version.State.FAILED)


def finish(job: Job, state: str, error: str = "") -> bool:
    """False means that the job is no longer ours, and its outcome must be dropped."""
    outcome = {"state": state, "error": error, "log": job.log, "step": "", "progress": None}
    return bool(_held(job).update(finished_at=timezone.now(), **outcome))


def resend_stalled() -> None:
    """Makes up for lost messages and dead workers."""
    now = timezone.now()
    for job in Job.objects.claimable().order_by("pk"):
        if job.attempts >= MAX_ATTEMPTS:
            fail(
                job,
                error=f"The worker died during each of {MAX_ATTEMPTS} attempts. Check that its "
                "machine has memory enough for this model, then reload it.",
            )
        elif Job.objects.filter(pk=job.pk, sent_at__lte=now - RESEND_AFTER).update(sent_at=now):
            _send(job)


def _held(job: Job) -> QuerySet[Job]:
    # Each claim sets a new start time, which tells our claim from a successor's.
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, started_at=job.started_at)


def _superseded(job: Job) -> bool:
    return Job.objects.filter(version_id=job.version_id, pk__gt=job.pk).exists()


def _send(job: Job) -> None:
    try:
        current_app.send_task(TASKS[job.kind], args=[job.pk], retry=False)
    except Exception as error:
        logger.warning("Job %d waits for a worker to find it; the broker said: %s", job.pk, error)
